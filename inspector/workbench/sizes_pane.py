"""The sizes that the model takes and gives, the conditions on them, and the graph with formulas on its edges."""

from collections.abc import Iterable

import streamlit as st

from engine.base.errors import counted
from engine.ir.graph import Node
from engine.model.model import Model
from engine.sizing.assumed import opened
from engine.sizing.formulas import Sizes, sizes
from inspector.formulas import Survey, edge_labels, formula_words
from inspector.graph import Heat, Trail
from inspector.markup.tags import Html, joined, node_link, tag
from inspector.state.session import Session
from inspector.state.tasks import Job
from inspector.state.workspace import workspace
from inspector.views.model_graph import show_model_graph
from inspector.views.pane import show_pane
from inspector.views.progress import unfinished
from inspector.workbench.overview import survey_job
from inspector.workbench.size_map import size_map

_MOST_LISTED = 100
_MOST_SHAPES = 6  # of inputs, and of outputs
_MOST_NODES = 3  # of one rule


def show(session: Session) -> None:
    job = survey_job(session)
    if not workspace().jobs.ready(job):
        show_pane(unfinished(job), key="sizes", height="var(--graph-height)")
        return
    model, found = opened(session.model), job.result()
    free = found.free
    figure = free and session.cached("size-map", lambda: size_map(free, session.debugger.sized))
    height = "calc(var(--graph-height) * 0.42)" if figure else "var(--graph-height)"
    markup = joined(_conditions(model, found), _shapes(model, found.own, session.selected_node))
    show_pane(markup, session, key="sizes", height=height)
    if figure:
        with st.container(key="size-map"):
            st.plotly_chart(figure, config={"displayModeBar": False}, height="stretch")


def show_graph_with_formulas(session: Session, trail: Trail | None, heat: Heat | None) -> None:
    model = session.model
    job = session.kept("formulas", lambda: Job("Deriving the formulas", lambda: _labels(opened(model))), model.serial)
    if workspace().jobs.ready(job):
        labels, legend = job.result()
        below = joined((tag("span.shape", tag("b", letter), f" = {text};"), " ") for letter, text in legend.items())
    else:
        labels, below = None, unfinished(job)
    height = "calc(var(--graph-height) - 46px)" if below else "var(--graph-height)"
    show_model_graph(session, "graph", height, trail, heat, labels)
    if below:
        show_pane(below, key="formula-legend", height="38px")


def _labels(model: Model) -> tuple[dict[int, str], dict[str, str]]:
    found = sizes(model)
    indices = [*model.input_indices, *model.producers]
    labels, legend = edge_labels({index: shape for index in indices if (shape := found.shape(index)) is not None})
    return dict.fromkeys(indices, "?") | labels, legend


def _conditions(model: Model, found: Survey) -> Html:
    free, rules = found.free, []
    for rule in free.rules if free else ():
        links = (joined(" ", node_link(model.nodes[index].name, index)) for index in rule.nodes[:_MOST_NODES])
        more = len(rule.nodes) > _MOST_NODES and f" and {len(rule.nodes) - _MOST_NODES:,} more"
        python = rule.conditions != (rule.words,) and tag("code.muted", "; ".join(rule.conditions[:2]))
        rules.append(tag("div.note", tag("b", rule.words), tag("div", python), tag("div.because", "at", links, more)))
    return joined(
        [tag("p", found.failure), tag("div.note.error", found.errors[0].message)] if found.errors else None,
        not found.errors and not found.own.axes and _pins(found),
        free and tag("p", found.heading),
        rules,
        (tag("div.note.warning", doubt) for doubt in (free or found.own).doubts),
    )


def _pins(found: Survey) -> Html:
    if not found.pins:
        return tag("p", "The inputs are fixed, but no node holds their size.")
    notes = (
        tag(
            "div.note" if pin.movable else "div.note.warning",
            node_link(pin.node, pin.node_index),
            pin.message.removeprefix(pin.node) if pin.message.startswith(pin.node) else f": {pin.message}",
        )
        for pin in found.pins[:_MOST_LISTED]
    )
    fixed = sum(not pin.movable for pin in found.pins)
    outlook = f"{fixed:,} of them cannot be rewritten." if fixed else "Moving the model to a new size rewrites them."
    more = len(found.pins) > _MOST_LISTED and tag("p.muted", f"and {len(found.pins) - _MOST_LISTED:,} more")
    return joined(tag("p", f"The size is pinned at {counted(len(found.pins), 'node')}. {outlook}"), notes, more)


def _shapes(model: Model, found: Sizes, node: Node | None) -> Html:
    def rows(title: str, indices: Iterable[int]) -> Html:
        tensors = [model.tensors[index] for index in indices]
        lines = (
            tag("tr", tag("td", tensor.name), tag("td", tag("code", formula_words(found.shape(tensor.index)))))
            for tensor in tensors[:_MOST_SHAPES]
        )
        more = len(tensors) > _MOST_SHAPES and tag("p.muted", f"and {len(tensors) - _MOST_SHAPES:,} more")
        return joined(tag("h3", title), tag("table", lines), more)

    return joined(
        rows("Takes", model.input_indices),
        rows("Gives", model.output_indices),
        node and rows("The selected node gives", node.outputs),
    )
