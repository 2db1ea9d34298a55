"""A lesson's graph, as a row of stages with their live shapes."""

from engine.teaching.lessons import Lesson
from inspector.learn.state import LearnState
from inspector.markup.tags import Html, tag
from inspector.state.actions import action
from inspector.wording import sizes


@action("learn-stage")
def choose_stage(state: LearnState, stage: str) -> None:
    state.playground.select(stage)
    state.next_cell_at = None
    state.problem = state.remark = ""


def stage_link(state: LearnState, name: str, node: int | None) -> Html:
    """In place of the workbench's link to a node. With one stage, there is nowhere to go."""
    if node is None or not state.playground.setup.lesson:
        return tag("b", name)
    return tag("button.link", name, act=choose_stage(state.playground.model.nodes[node].name))


def stage_graph(state: LearnState, lesson: Lesson) -> Html:
    """An arrow joins neighbours, and a line over the top any others. Of the inputs, only the first is drawn."""
    first = next(iter(lesson.tensors))
    columns = {name: column for column, name in enumerate([first, *lesson.stages], 1)}
    edges = dict.fromkeys(
        (columns[source], columns[name])
        for name, stage in lesson.stages.items()
        for source in stage.inputs
        if source in columns
    )
    skips = (
        tag(
            "i.skip.chosen" if end == columns[state.playground.stage] else "i.skip",
            style=f"grid-column: {start} / {end + 1}; --span: {end - start + 1}",
        )
        for start, end in edges
        if end - start > 1
    )
    shape = sizes(state.playground.setup.tensors[first].shape)
    boxes = (_box(state, name, (columns[name] - 1, columns[name]) in edges) for name in lesson.stages)
    return tag("div.stage-row", skips, tag("div", tag("b", first), tag("span", shape)), boxes, role="group")


def _box(state: LearnState, name: str, joined_to_last: bool) -> Html:
    playground = state.playground
    resolved = playground.debugger.report.nodes[playground.model.node(name).index]
    kind = resolved.node.kind
    wrong = any(error.node == name for error in playground.errors)
    computed = resolved.node.index in playground.computed
    result = "fails" if wrong else sizes(resolved.outputs[0].dims) if computed else "–"
    classes = ["wrong" if wrong else "" if computed else "blocked", "fed" if joined_to_last else ""]
    return tag(
        ".".join(["button", *classes]),
        tag("b", name),
        tag("span", tag("span.kind", kind.removesuffix("Fusion"), " "), result),
        act=choose_stage(name),
        key=f"stage-{name}",
        title=kind,
        aria_pressed=str(name == playground.stage).lower(),
    )
