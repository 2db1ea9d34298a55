"""The inspector: one pane for whatever is selected, with the diagnosis, the lesson and the edits as its tabs."""

from inspector.graph import Trail
from inspector.markup.controls import bar
from inspector.markup.lesson import lesson
from inspector.markup.tags import Act, Html, joined, tag
from inspector.state.actions import action
from inspector.state.session import Session, Tab
from inspector.views.actions import show_overview
from inspector.views.folding import selected_module
from inspector.views.pane import show_pane
from inspector.workbench import overview, surgery
from inspector.workbench.diagnosis import diagnosis, latest_changes
from inspector.workbench.edits_pane import edits_markup
from inspector.workbench.warnings_pane import warnings_at


@action("tab")
def choose_tab(session: Session, tab: Tab) -> None:
    session.tab = tab


def shows_overview(session: Session) -> bool:
    return _tab(session) == "Details" and not _has_selection(session)


def _has_selection(session: Session) -> bool:
    return session.selected is not None or selected_module(session) is not None


def _tab(session: Session) -> Tab:
    return "Details" if session.tab == "Lesson" and session.selected_node is None else session.tab


def show(session: Session) -> Trail | None:
    """Gives the path that the graph should light."""
    tab = _tab(session)
    found, lit = _findings(session, tab)
    facts = tab in ("Details", "Diagnosis") and _has_selection(session) and surgery.panel(session)
    # The diagnosis leads by its style, since moving the form would take the focus from its fields.
    markup = tag(
        "div.inspector.diagnosing" if tab == "Diagnosis" else "div.inspector",
        _tabs(session, tab),
        facts and tag("section.facts", facts, key="facts"),
        tag("section.findings", found, key="insight"),
    )
    subject = (
        (session.error, session.asked, session.revision)
        if tab == "Diagnosis"
        else (session.selected, session.edge, session.folds.module)
    )
    show_pane(markup, session, key="inspector", height="var(--inspector-height)", subject=f"{tab} {subject}")
    return lit


def _findings(session: Session, tab: Tab) -> tuple[Html, Trail | None]:
    node = session.selected_node
    if tab == "Edits":
        return joined(edits_markup(session), latest_changes(session)), None
    if tab == "Lesson" and node:
        return joined(tag("header", tag("h2", node.kind)), lesson(session.debugger.sized, node.index)), None
    if shows_overview(session):
        return overview.markup(session), None
    if tab == "Diagnosis" or session.errors or session.report.needs_fix:
        return diagnosis(session)
    resolved = session.report.nodes.get(node.index) if node else None
    return warnings_at(session, resolved.diagnostics if resolved else ()), None


def _tabs(session: Session, tab: Tab) -> Html:
    def one(label: str, act: Act, chosen: bool, count: int = 0, tone: str = "", shortcut: str | None = None) -> Html:
        badge = count > 0 and tag(f"span.chip.{tone}", f"{count:,}")
        return tag("button", label, badge, act=act, aria_pressed=str(chosen).lower(), data_shortcut=shortcut)

    selection = _has_selection(session)
    return bar(
        one("Overview", show_overview(), shows_overview(session), shortcut="Escape"),
        one("Diagnosis", choose_tab("Diagnosis"), tab == "Diagnosis", len(session.errors), "wrong"),
        selection and one("Details", choose_tab("Details"), tab == "Details"),
        session.selected_node and one("Lesson", choose_tab("Lesson"), tab == "Lesson"),
        one("Edits", choose_tab("Edits"), tab == "Edits", len(session.model.edits)),
        style="tabs",
        key="tab",
    )
