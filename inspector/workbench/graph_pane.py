"""The left of the workbench: the graph, or in its place the nodes as a table, or the sizes."""

from functools import partial

from inspector.graph import Heat, Trail
from inspector.markup.controls import bar, enlarge_button, segments, select, toggle
from inspector.markup.tags import tag
from inspector.node_table import COST_TITLES, cost_words
from inspector.state.session import Session
from inspector.state.workspace import Workspace
from inspector.views.actions import remember
from inspector.views.model_graph import error_heat, show_model_graph
from inspector.views.pane import show_pane
from inspector.workbench import accelerators, table_view

_HEIGHT = "var(--graph-height)"
_FORMULAS = "Show sizes as formulas"
_VIEWS = ("Graph", "Table", "Sizes")


def shows_table(space: Workspace) -> bool:
    """Whether one of the views that need half the page has the graph's place."""
    return space.chosen("graph-view", _VIEWS) != "Graph"


def show(space: Workspace, trail: Trail | None) -> None:
    session, view = space.session, space.chosen("graph-view", _VIEWS)
    dynamic = any(-1 in (session.model.stored(t.index).shape or ()) + (t.shape or ()) for t in session.model.inputs)
    as_formulas = dynamic and space.choices.get("formulas") == "true"
    titles = {"family": "family", **COST_TITLES, **accelerators.TITLES}
    if session.comparison and session.compared == session.revision:
        titles["error"] = "error"
    colouring = space.chosen("colouring", titles)
    colourings = {field: f"Colour by {title}" for field, title in titles.items()}
    controls = bar(
        segments(_VIEWS, view, remember("graph-view"), "graph-view"),
        tag("span.grow"),
        view == "Graph" and dynamic and toggle("f(x)", as_formulas, remember("formulas"), "formulas", title=_FORMULAS),
        view == "Graph" and select("Colour", colourings, colouring, remember("colouring"), "colouring"),
        enlarge_button("graph"),
        style="small",
    )
    show_pane(controls, key="graph-bar")
    if view == "Table":
        table_view.show(session)
    elif view == "Sizes":
        from inspector.workbench import sizes_pane

        sizes_pane.show(session)
    elif colouring in accelerators.TITLES:
        height = f"calc({_HEIGHT} - {accelerators.HEIGHT})"
        show_model_graph(session, "graph", height, trail, accelerators.heat(session, colouring))
        accelerators.show_reasons(session, colouring)
    elif as_formulas:
        from inspector.workbench import sizes_pane

        sizes_pane.show_graph_with_formulas(session, trail, _heat(session, colouring))
    else:
        show_model_graph(session, "graph", _HEIGHT, trail, _heat(session, colouring))


def _heat(session: Session, field: str) -> Heat | None:
    if field == "error" and session.comparison:
        return error_heat(session.comparison)
    if field not in COST_TITLES:
        return None
    values = {node: value for node, cost in session.costs.nodes.items() if (value := getattr(cost, field)) is not None}
    words = partial(cost_words, field)
    low, high = (words(end(values.values())) if values else "run first" for end in (min, max))
    return Heat(values, COST_TITLES[field], low, high, summed=None if field == "live_bytes" else words)
