"""The graph of a session's model, with its shapes and the state of each node."""

from collections.abc import Collection, Mapping
from functools import partial

from cachetools import cached

from engine.compare.compare import Comparison
from engine.inference.report import Report
from engine.model.model import Model
from inspector.graph import Heat, Mark, Overlay, Trail, show_graph
from inspector.graph.layout import layout
from inspector.state.places import io_box
from inspector.state.session import Session
from inspector.views.actions import select_in_graph
from inspector.views.folding import ACTS, selected_module
from inspector.views.graph_overlay import heat_on, labels_on, marks_on, notes_on, relatives, trail_on
from inspector.views.graph_search import results, search
from inspector.views.topology import Unfolded

_COSTED_WITH_EDITS = 2000  # nodes; on a larger graph an edit, too, is drawn before its costs are known
_STATUS_MARKS: dict[str, Mark] = {
    "wrong": "failed",
    "blocked": "blocked",
    "deferred": "deferred",
    "unverified": "unverified",
}


def _from_check(report: Report) -> dict[Mark, list[int]]:
    """The nodes that bear each mark."""
    marks = {
        mark: [index for index, resolved in report.nodes.items() if resolved.status == status]
        for status, mark in _STATUS_MARKS.items()
    }
    marks["warning"] = [found.node_index for found in report.warnings if found.node_index is not None]
    return marks


def _marks(session: Session) -> dict[Mark, Collection[int]]:
    debugger = session.debugger
    checked = session.cached("graph-marks", lambda: _from_check(session.observed), session.observed)
    stopped = (found.node_index for found in session.failure if found.node_index is not None)
    return {
        **checked,
        "failed": [*checked["failed"], *stopped],
        "edited": _edited(session.model),
        "executed": {step.visit.node.index for step in debugger.done},
        "breakpoint": debugger.breakpoints,
        "current": [debugger.last.visit.node.index] if debugger.last else [],
    }


def _unfolded(session: Session, failed: Collection[int]) -> Unfolded:
    """A failing node of shape arithmetic is always shown, with its chain."""
    folds = session.folds
    outline, opened = folds.outline(session.model), folds.opened(session.model)
    hidden = folds.hidden(session.model)
    key = outline, opened, hidden - outline.chains((), hidden.intersection(failed))
    if key not in folds.views:
        folds.views[key] = Unfolded(*key, cached(folds.layouts)(layout))
    return folds.views[key]


def _edited(model: Model) -> list[int]:
    """The boxes of edited and new nodes, of resized inputs, and of new inputs and outputs."""
    if not model.edits:
        return []
    original, resized = model.original, {edit.target for edit in model.edits if edit.on == "input"}
    nodes = {edit.target for edit in model.edits if edit.on == "node"} & model.nodes.indices
    inputs = (index for index in model.input_indices if index in resized or index not in original.input_indices)
    outputs = (index for index in model.output_indices if index not in original.output_indices)
    return [*nodes, *map(io_box, inputs), *(io_box(index, output=True) for index in outputs)]


def error_heat(comparison: Comparison) -> Heat:
    """Each node's own error as a share of what would pass, so that layers of any scale can be compared."""
    values = {}
    for node, row in comparison.by_node.items():
        is_blamed = row.status == "diverges" or row is comparison.first_divergence
        values[node] = 1.0 if is_blamed else min((row.own or row.total).share, 1.0) / 2
    return Heat(values, "own error", "none", "diverges", ends=(0.0, 1.0))


def show_model_graph(
    session: Session,
    key: str,
    height: str,
    trail: Trail | None = None,
    heat: Heat | None = None,
    relabelled: Mapping[int, str] | None = None,
) -> None:
    """`trail` and `heat` are by node. `relabelled` has other words for the edges' shapes, by tensor."""
    folds, report, marks = session.folds, session.observed, _marks(session)
    view, module = _unfolded(session, marks["failed"]), selected_module(session)
    is_quick = folds.costed is not None and len(session.model.nodes) <= _COSTED_WITH_EDITS
    costed = bool(view.folded) and (is_quick or folds.costed == session.revision)
    chosen = module.computing if module else [] if session.selected is None else [session.selected]
    if folds.focus and chosen:
        trail = session.cached("relatives", lambda: relatives(view, chosen), (view, module, session.selected))
    found = None
    if folds.query.strip():
        matches = session.cached("search", partial(search, view.outline, report, folds.query), (folds.query, report))
        found = results(view.outline, view.box_of, folds.query, matches)
    words = relabelled or {}
    overlay = Overlay(
        labels_on(view, report, words),
        session.cached(
            "notes",
            lambda: notes_on(view, report, words, session.costs if costed else None),
            (view, report, relabelled, costed),
        ),
        marks_on(view, marks),
        trail and trail_on(view, trail),
        heat and heat_on(view, heat),
        found,
    )
    selected = module.key if module else None if session.selected is None else view.box_of.get(session.selected)
    show_graph(
        view.drawing,
        overlay,
        session,
        ACTS | {"select": select_in_graph()},
        key,
        height=height,
        title=session.title,
        selected=selected,
        edge=session.edge,
        folds=len(view.outline.modules) > 1 and not view.outline.tree.flat,
        arithmetic=folds.all_arithmetic if view.outline.tree.arithmetic else None,
        focus=folds.focus,
        query=folds.query,
        uncosted=bool(view.folded) and not costed,
    )
