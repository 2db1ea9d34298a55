"""The graph coloured by what an accelerator would take, and the reasons beneath it."""

from engine.analysis.accelerator_table import ACCELERATORS
from engine.analysis.accelerators import NOT_RUN, Placement, placement
from inspector.graph import Heat
from inspector.markup.tags import Html, joined, node_link, tag
from inspector.state.session import Session
from inspector.views.pane import show_pane

TITLES = {name: accelerator.title for name, accelerator in ACCELERATORS.items()}
HEIGHT = "190px"
_MOST_LINKS = 20


def _placement(session: Session, name: str) -> Placement:
    return session.cached(f"placement-{name}", lambda: placement(session.model, name))


def heat(session: Session, name: str) -> Heat:
    placed = _placement(session, name)
    values = dict.fromkeys(placed.taken, 0.0) | dict.fromkeys(placed.refused, 1.0)
    return Heat(values, TITLES[name], "taken", "left to the CPU", ends=(0.0, 1.0))


def show_reasons(session: Session, name: str) -> None:
    placed = _placement(session, name)
    node = session.selected_node
    refusal = node and placed.refused.get(node.index)
    markup = joined(
        tag("p", tag("b", placed.sentence), " ", tag("span.muted", NOT_RUN)),
        node and refusal and tag("div.note.warning", f"{node.name}: {refusal.reason}."),
        (_reason(session, refusal.reason, refusal.source, nodes) for refusal, nodes in placed.by_reason.items()),
        tag("p.muted", placed.accelerator.caveat),
    )
    show_pane(markup, session, key="accelerator", height=HEIGHT)


def _reason(session: Session, reason: str, source: str, nodes: list[int]) -> Html:
    links = (joined(node_link(session.model.nodes[index].name, index), " ") for index in nodes[:_MOST_LINKS])
    more = len(nodes) > _MOST_LINKS and "…"
    return tag("details", tag("summary", f"{reason} ({len(nodes):,})"), links, more, tag("p.muted", source))
