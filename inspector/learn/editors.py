"""The playground's shapes, values and parameters, in the workbench's form."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from engine.teaching.link import spaced
from engine.teaching.setup import AS_EXAMPLE, PATTERNS, Setup
from inspector.learn.state import LearnState
from inspector.markup.controls import row, segments, select, text_field, toggle
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import value_action
from inspector.views.entries import Place, require_text, typed_value, with_entry
from inspector.views.parameters import entry_fields, entry_labels, parameter_rows
from inspector.wording import sizes

_TYPED = "typed"


@value_action("learn-resize")
def resize(state: LearnState, text: str, example: int, label: str, place: Place, count: int) -> None:
    before = state.playground

    def resized() -> Setup:
        sample = before.setup.tensors.get(label)
        shape = with_entry(f"the shape of {label}", sample.shape if sample else (), text, place, count)
        return before.resized(label, tuple(shape))

    if state.edit(example, resized):
        changed = [
            f"{other} became {sizes(sample.shape)}"
            for other, sample in state.playground.setup.tensors.items()
            if other != label and sample.shape != before.setup.tensors[other].shape
        ]
        state.remark = f"To fit {label}, {' and '.join(changed)}." if changed else ""


@value_action("learn-fill")
def fill(state: LearnState, text: str, example: int, label: str) -> None:
    def filled() -> Setup:
        require_text(label, text)
        return state.playground.setup.with_values(label, text.strip())

    state.edit(example, filled)


@value_action("learn-parameter")
def edit_parameter(state: LearnState, text: str, example: int, stage: str, name: str, place: Place, count: int) -> None:
    playground = state.playground

    def edited() -> Setup:
        parameter = playground.setup.parameters_at(playground.model, stage).get(name)
        return playground.edited(stage, name, typed_value(parameter, name, text, place, count))

    state.edit(example, edited)


@value_action("learn-float16")
def switch_float16(state: LearnState, on: str, example: int) -> None:
    state.edit(example, lambda: replace(state.playground.setup, float16=on == "true"))


@value_action("learn-outputs")
def count_outputs(state: LearnState, count: str, example: int) -> None:
    state.edit(example, lambda: state.playground.setup.with_outputs(int(count)))


def tensor_rows(state: LearnState) -> Html:
    setup = state.playground.setup
    read = setup.lesson.stages[state.playground.stage].inputs if setup.lesson else ()
    labels = sorted(enumerate(setup.tensors), key=lambda entry: entry[1] not in read)  # the stage's own come first
    rows = [_tensor_rows(state, place, label) for place, label in labels]
    return tag(
        "div.example.named" if setup.lesson else "div.example",
        rows or tag("span.muted", f"{setup.topic} needs only its parameters."),
    )


def _tensor_rows(state: LearnState, place: int, label: str) -> Iterator[Html]:
    playground, sample = state.playground, state.playground.setup.tensors[label]
    spec = playground.debugger.report.specs[playground.model.tensor(label).index]
    named = playground.setup.lesson.axes.get(label, []) if playground.setup.lesson else []
    names = named if len(named) == len(sample.shape) else entry_labels("shape", sample.shape, spec, None)
    fields = entry_fields(label, sample.shape, names, f"shape-{place}", partial(resize, state.example, label))
    yield row(label, f"The size of {label} on each axis.", fields)

    pattern, act = playground.setup.pattern_of(label), fill(state.example, label)
    patterns = [AS_EXAMPLE, *PATTERNS, *([] if pattern else [_TYPED])]
    numbers = spaced(sample.numbers) if sample.pattern == "listed" else ""
    yield row(
        "",
        "",
        select(f"Values of {label}", patterns, pattern or _TYPED, act, f"pattern-{place}"),
        text_field(f"Numbers in {label}", numbers, act, f"typed-{place}", placeholder="or type: 3 1 4"),
    )


def parameter_form(state: LearnState) -> Html:
    playground, setup = state.playground, state.playground.setup
    # Masks and parameters without a value say least about the operator, so they come last.
    parameters = sorted(
        setup.parameters_at(playground.model, playground.stage).values(),
        key=lambda parameter: parameter.role == "mask" or parameter.value is parameter.default is None,
    )
    rows = parameter_rows(parameters, playground.resolved, partial(edit_parameter, state.example, playground.stage))
    rows = rows or tag("p.muted", f"{playground.kind} has no parameters.")
    if setup.lesson and (setup.lesson.float16 or setup.float16):
        switch = toggle("", setup.float16, switch_float16(state.example), "float16", title="float16")
        rows = joined(row("float16", "Whether every stage runs in float16, as a phone may.", switch), rows)
    if len(playground.output_counts) > 1:
        counts = segments(
            map(str, playground.output_counts), str(setup.outputs), count_outputs(state.example), "outputs"
        )
        rows = joined(rows, row("outputs", "How many outputs the node has.", counts))
    return rows
