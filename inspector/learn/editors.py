"""The playground's shapes, values and parameters, in the workbench's widgets."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from engine.teaching.link import spaced
from engine.teaching.setup import AS_EXAMPLE, PATTERNS, parameters_of
from inspector.learn.state import Desk
from inspector.markup.tags import tag
from inspector.views.controls import bound
from inspector.views.parameters import edit_entries, edit_parameters, entry_labels, parameter_row
from inspector.wording import sizes

_TYPED = "typed"


def show_tensors(desk: Desk) -> None:
    playground, setup = desk.playground, desk.playground.setup
    for place, (label, sample) in enumerate(setup.tensors.items()):
        spec = playground.debugger.report.specs[playground.model.tensor(label).index]
        with parameter_row(label, f"The size of {label} on each axis.", f"shape-{place}"):
            names = entry_labels("shape", sample.shape, spec, None)
            edit_entries(label, sample.shape, names, f"shape-{place}", partial(_resize, desk, label))
        with parameter_row("", "", f"values-{place}"):
            pattern, fill = setup.pattern_of(label), partial(_fill, desk, label)
            bound(
                st.selectbox, f"Values of {label}", pattern or _TYPED, fill, f"pattern-{place}",
                options=[AS_EXAMPLE, *PATTERNS, *([] if pattern else [_TYPED])],
                label_visibility="collapsed", width=118, filter_mode=None,
            )  # fmt: skip
            text = spaced(sample.numbers) if sample.pattern == "listed" else ""
            bound(
                st.text_input, f"Numbers in {label}", text, fill, f"typed-{place}",
                placeholder="or type: 3 1 4", label_visibility="collapsed",
            )  # fmt: skip
    if not setup.tensors:
        st.html(tag("span.remark", f"{setup.kind} needs only its parameters."))


def _resize(desk: Desk, label: str, shape: Sequence[int]) -> None:
    before = desk.playground
    if desk.change(lambda: before.resized(label, tuple(shape))):
        changed = [
            f"{other} became {sizes(sample.shape)}"
            for other, sample in desk.playground.setup.tensors.items()
            if other != label and sample.shape != before.setup.tensors[other].shape
        ]
        desk.remark = f"To fit {label}, {' and '.join(changed)}." if changed else ""


def _fill(desk: Desk, label: str, text: str) -> None:
    desk.change(lambda: desk.playground.setup.with_values(label, text.strip() or AS_EXAMPLE))


def show_parameters(desk: Desk) -> None:
    playground, kind = desk.playground, desk.playground.setup.kind

    def edit(name: str, value: Callable[[], Any]) -> None:
        desk.change(lambda: desk.playground.edited(name, value()))

    def recount(count: int) -> None:
        desk.change(lambda: desk.playground.setup.with_outputs(count))

    parameters = parameters_of(playground.model, kind)
    telling_first = sorted(
        parameters.values(),
        key=lambda parameter: parameter.role == "mask" or parameter.value is parameter.default is None,
    )
    edit_parameters(telling_first, playground.resolved, "parameter", edit)
    if len(playground.output_counts) > 1:
        with parameter_row("outputs", "How many outputs the node has.", "outputs"):
            options = {"options": playground.output_counts, "label_visibility": "collapsed", "size": "small"}
            bound(
                st.segmented_control, "outputs", playground.setup.outputs, recount, "outputs", required=True, **options
            )
    elif not parameters:
        st.html(tag("span.remark", f"{kind} has no parameters."))
