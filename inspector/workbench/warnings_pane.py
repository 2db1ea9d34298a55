"""The warnings of the build that the user has chosen, each with a button that rewrites the graph round it."""

from collections.abc import Sequence
from functools import partial

from engine.base.errors import Diagnostic, UsageError
from engine.quirks.builds import BUILDS, DESCRIPTIONS, chosen
from inspector.markup.controls import bar, select
from inspector.markup.diagnosis import remarks
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Offer, Session

_CHOICES = {"": "Both float32 builds"} | {build: build for build in BUILDS}


@value_action("runtime")
def choose_runtime(session: Session, name: str) -> None:
    chosen(name or None)  # refuses a name that is no build
    session.runtime = name or None
    session.offer = None


@action("work-round", exact=True)
def work_round_nodes(session: Session, nodes: list[int]) -> None:
    """A rewrite with doubts waits for a second press, beside them."""
    from engine.repair.workaround.search import work_round

    model = session.debugger.sized
    runtime = session.runtime
    fix = work_round(model, runtime, set(nodes), vouched=True).fix
    if fix:
        session.debugger.adopt(session.model.apply(fix.edits))
    else:
        session.offer = Offer(session.revision, nodes, work_round(model, runtime, set(nodes)).fix)


@action("accept-offer", exact=True)
def accept_offer(session: Session) -> None:
    offer = session.offer
    if offer is None or offer.fix is None or offer.revision != session.revision:
        raise UsageError("That rewrite is no longer on offer.")
    session.debugger.adopt(session.model.apply(offer.fix.edits))


def warnings_section(session: Session) -> Html:
    """It shows even without warnings, since another build may have some."""
    about = "; ".join(f"{build}: {words}" for build, words in DESCRIPTIONS.items())
    picker = select("Runtime", _CHOICES, session.runtime or "", choose_runtime(), "runtime")
    report = session.report
    quiet = not report.warnings and not report.errors
    return joined(
        tag("h3", "Warnings and notes"),
        tag("div.fix", tag("span.muted", "On the runtime", title=about), bar(picker, style="small")),
        quiet and tag("p.muted", f"No fault of {' or '.join(report.runtimes)} is known to touch this model."),
        warnings_at(session, report.diagnostics),
    )


def warnings_at(session: Session, diagnostics: Sequence[Diagnostic]) -> Html:
    return remarks(diagnostics, partial(_way_round, session))


def _way_round(session: Session, group: Sequence[Diagnostic]) -> Html | None:
    nodes = [found.node_index for found in group if found.node_index is not None]
    if group[0].severity != "warning" or not group[0].runtimes or not nodes or session.report.errors:
        return None
    offer = session.offer
    if offer is None or (offer.revision, offer.nodes) != (session.revision, nodes):
        words = "Rewrite the graph into an equivalent without this warning"
        return tag("div.fix", tag("span.muted", words), tag("button.action", "Apply", act=work_round_nodes(nodes)))
    if offer.fix is None:
        return tag("div.fix.muted", "No rewrite gets round this and keeps the values.")
    anyway = tag("button.action", "Apply anyway", act=accept_offer())
    return joined(
        tag("div.fix", tag("span", offer.fix.description), anyway),
        (tag("p.because", doubt) for doubt in offer.fix.doubts),
    )
