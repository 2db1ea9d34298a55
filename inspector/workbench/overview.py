"""The model as a whole, for when nothing is selected. What is slow to find out is added after the graph is drawn."""

from collections.abc import Iterator
from functools import partial

import streamlit as st

from engine.analysis.audit import simulation_words
from engine.analysis.description import precision_words, source_framework, turned_inputs
from engine.base.errors import counted, some_of
from engine.inference.report import Report, grouped
from engine.ir.graph import Tensor
from engine.quirks.builds import BUILDS, DESCRIPTIONS
from engine.sizing.assumed import opened
from inspector.formulas import Survey, compact, survey
from inspector.markup.controls import bar, button, segments
from inspector.markup.tags import Html, joined, table, tag
from inspector.node_table import COST_TITLES, total_words
from inspector.state.actions import action
from inspector.state.places import io_box
from inspector.state.session import Session
from inspector.state.tasks import Job
from inspector.state.workspace import Workspace, workspace
from inspector.views.actions import remember, select_box, show_error
from inspector.views.pane import show_pane
from inspector.views.progress import unfinished
from inspector.wording import dtype_of, sizes, tail
from inspector.workbench.dialogs import dialog_button
from inspector.workbench.warnings_pane import choose_runtime, warnings_at

_MOST_ENDS = 4  # inputs, and outputs, before the rest is folded away
_MOST_LISTED = 200
_MOST_RULES = 3
_TOTALS = {"parameters": "parameters", "multiply_adds": "multiply-adds", "live_bytes": "of activations at the peak"}


@action("to-compare")
def turn_to_compare(space: Workspace) -> None:
    space.destination = "Compare"


@action("show-sizes")
def show_sizes(space: Workspace) -> None:
    space.choices["graph-view"] = "Sizes"


def survey_job(session: Session) -> Job[Survey]:
    """Of the model with its dynamic axes open again, so that the formulas stay when a size is set."""
    model = session.model
    return session.kept("survey", lambda: Job("Working out the sizes", lambda: survey(opened(model))), model.serial)


def _surveyed(session: Session) -> Survey | None:
    job = survey_job(session)
    return job.result() if workspace().jobs.ready(job, eager=False) else None


def _costs_are_due(session: Session) -> bool:
    """The graph does not wait for them: they come when it asks for its own, or else with the survey."""
    job = survey_job(session)
    return session.folds.costed == session.revision or job.done or job.stopped


def markup(session: Session) -> Html:
    model, found = session.model, _surveyed(session)
    ready = _costs_are_due(session)
    int8 = ready and session.cached("int8", lambda: simulation_words(session.debugger.sized, session.report))
    return tag(
        "div.overview",
        [tag("button.note.error", error.message, act=show_error(0)) for error in session.errors[:1]],
        _figures(session, ready),
        bar(
            dialog_button("Resize", "resize", "aspect_ratio", disabled=not model.inputs, key="next-resize"),
            dialog_button("Give an input", "inputs", "image", disabled=not model.inputs, key="next-inputs"),
            button("Compare with a reference", turn_to_compare(), "next-compare", symbol="difference"),
            style="small.wrap",
        ),
        _ends(session, found),
        _layout_note(session),
        tag(
            "dl",
            (
                tag("dt", "Sizes"),
                tag("dd", _accepted(found) if found else unfinished(survey_job(session)), key="accepted"),
            ),
            (tag("dt", "Precision"), tag("dd", session.cached("precision", lambda: precision_words(model)), " ", int8)),
            (tag("dt", "Converter"), tag("dd", _provenance(session))),
            (tag("dt", "Warnings"), tag("dd", _builds(session), key="builds")),
        ),
        warnings_at(session, session.report.diagnostics),
        key="overview",
    )


def _figures(session: Session, ready: bool) -> Html:
    figures = {"nodes": f"{len(session.model.nodes):,}"}
    figures |= {noun: total_words(session.costs, field) if ready else "…" for field, noun in _TOTALS.items()}
    return tag("div.figures", (tag("div", tag("b", value), " ", tag("span", noun)) for noun, value in figures.items()))


def _builds(session: Session) -> Iterator[Html]:
    """How many warnings each build has. A click lists that build's, and another those of both float32 builds."""
    for build in BUILDS:
        count = session.cached(("warnings", build), partial(_warning_count, session.report, build))
        chosen = build == session.runtime
        yield tag(
            "button.chip.warning" if count else "button.chip.fine",
            f"{build}: {count or 'none'}",
            act=choose_runtime(),
            value="" if chosen else build,
            title=DESCRIPTIONS[build],
            aria_pressed=str(chosen).lower(),
        )


def _warning_count(report: Report, build: str) -> int:
    return len(grouped(report.on(build).warnings))


def _provenance(session: Session) -> str:
    framework, version = source_framework(session.model), session.model.original.version[:60]
    return (version or "The file names no version (2.0.0 writes none)") + (f"; from {framework}." if framework else ".")


def _ends(session: Session, found: Survey | None) -> Html:
    """The inputs and outputs. Those of a dynamic model have their formulas too."""
    model, specs = session.model, session.observed.specs
    formulas = found.own if found and found.own.axes else None

    def line(tensor: Tensor, output: bool) -> list[Html | str]:
        spec, shape = specs[tensor.index], formulas and formulas.shape(tensor.index)
        words = ", ".join(map(compact, shape or ()))
        return [
            tag("span.muted", "output" if output else "input"),
            tag("button.link", tail(tensor.name, 34), act=select_box(io_box(tensor.index, output)), title=tensor.name),
            dtype_of(spec) if spec else "?",
            (spec and spec.letters) or "–",
            tag("b.shape", sizes(spec.dims if spec else None)),
            tag("span.formula", words and f"[{words}]", title=words),
        ]

    def listed(part: slice, headings: tuple[str, ...] = ()) -> Html:
        rows = [line(tensor, False) for tensor in model.inputs[part]]
        return table("table.tensors", headings, rows + [line(tensor, True) for tensor in model.outputs[part]])

    more = len(model.inputs[_MOST_ENDS:_MOST_LISTED]) + len(model.outputs[_MOST_ENDS:_MOST_LISTED])
    return joined(
        listed(slice(_MOST_ENDS), ("", "tensor", "dtype", "layout", "shape", "at any size" if formulas else "")),
        more > 0 and tag("details.more", tag("summary", f"{more:,} more"), listed(slice(_MOST_ENDS, _MOST_LISTED))),
    )


def _layout_note(session: Session) -> Html | None:
    turned = turned_inputs(session.debugger.sized)
    if not turned:
        return None
    tensor, source_shape = turned[0]
    return tag(
        "div.note",
        tag("b", f"The converter turned {some_of([tensor.name for tensor, _ in turned])} channels-last"),
        f", unless it was told not to: {sizes(source_shape)} in {source_framework(session.model)} is",
        f" {sizes(tensor.shape)} here. Feed ",
        tag("code", "x.transpose(0, 2, 3, 1)"),
        ".",
        key="channels-last",
    )


def _accepted(found: Survey) -> Html:
    rules = [rule.words for rule in found.free.rules] if found.free else []
    more = f", and {len(rules) - _MOST_RULES:,} more" if len(rules) > _MOST_RULES else ""
    if found.errors:
        words = found.failure
    elif found.free is found.own and not rules and not found.own.doubts:
        words = f"It runs at every {some_of(list(found.own.axes))}."
    elif found.free:
        words = f"{found.heading} {'; '.join(rules[:_MOST_RULES])}{more}." if rules else found.heading
    else:
        words = f"Fixed, and pinned at {counted(len(found.pins), 'node')}." if found.pins else "Fixed."
    doubts = (found.free or found.own).doubts
    doubted = doubts and tag("span.chip.warning", counted(len(doubts), "doubt"), title=" ".join(doubts))
    return joined(words, " ", doubted, " ", tag("button.link", "More", act=show_sizes(), key="more-sizes"))


def show_treemap(space: Workspace) -> None:
    """Where the parameters or the multiply-adds are."""
    session = space.session
    ready = _costs_are_due(session)
    fields = {field: COST_TITLES[field] for field in ("multiply_adds", "parameters")}
    fields = {field: title for field, title in fields.items() if ready and getattr(session.costs.total, field)}
    if ready and not fields:
        return
    field = space.chosen("treemap", fields) if ready else None
    choice = segments(fields, field, remember("treemap"), "treemap-field")
    with st.container(key="box-treemap", gap="xsmall"):
        show_pane(bar(tag("b.grow", "Where the cost is"), choice, style="small"), key="treemap-bar")
        if field:
            from inspector.workbench.treemap import treemap  # Plotly takes a while to import

            model, costs = session.model, session.costs
            tree = session.folds.outline(model).tree
            figure = session.cached("treemap", lambda: treemap(model, tree, costs, field), (field, costs.total))
            st.plotly_chart(figure, config={"displayModeBar": False}, height="stretch", key="treemap")
