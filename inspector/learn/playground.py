"""The playground: an operator's tensors across the screen, and under them its controls and its lesson."""

from collections.abc import Callable
from functools import partial
from inspect import cleandoc
from typing import Any

import streamlit as st

from engine.execution.debugger import Debugger
from engine.explain.explain import explain
from engine.ops import OPERATORS
from engine.teaching.catalogue import families, search
from engine.teaching.download import as_file
from engine.teaching.presets import Preset, preset_of, presets
from engine.teaching.setup import Setup
from inspector.learn import editors, player
from inspector.learn.scene import views_of
from inspector.learn.state import VIEWS, Desk
from inspector.learn.workbench import open_button
from inspector.markup.diagnosis import drawn_error, remarks
from inspector.markup.lesson import in_numpy, parameter_meanings, runtime_differences, shape_rule, summary
from inspector.markup.tags import Html, inline, joined, tag
from inspector.state.session import Session
from inspector.views.controls import bound
from inspector.views.pane import show_pane

_IN_DEPTH, _ALL = "taught in depth", "all operators"


def show(desk: Desk, bar: Any) -> None:
    playground, kind = desk.playground, desk.playground.setup.kind
    preset = preset_of(playground.setup, desk.view)
    with bar:
        _choose_operator(desk)
        save = partial(as_file, playground.model)
        st.download_button(".ms", save, f"{kind}.ms", key="download", on_click="ignore", icon=":material/download:")
        open_button(str(desk.link()), lambda: _session(desk))
    with st.container(key="cases"):
        _choose_case(desk, preset)
    with st.container(key="notice-bar", horizontal=True, gap="xxsmall", vertical_alignment="center", wrap=False):
        show_pane(_notice(desk, preset), key="notice", large=True)
        if views := views_of(playground):
            options = {"options": views, "format_func": VIEWS.get, "label_visibility": "collapsed", "required": True}
            view = desk.view if desk.view in views else views[0]
            bound(st.segmented_control, "View", view, partial(setattr, desk, "view"), "view", **options)
        player.show_buttons(desk)
    with st.container(key="stage", horizontal=True, gap="small", wrap=False):
        with st.container(key="stage-cards"):
            player.show_tensors(desk)
        if playground.errors:
            drawn = joined(drawn_error(explain(playground.debugger.sized, error)) for error in playground.errors)
            show_pane(drawn, key="error", height="var(--stage)", large=True)
    tensors, parameters, words = st.columns([28, 35, 37], gap="xsmall")
    with tensors.container(key="box-learn-tensors", gap="xxsmall"):
        editors.show_tensors(desk)
    with parameters.container(key="box-learn-parameters", gap="xxsmall"):
        editors.show_parameters(desk)
    with words.container(key="box-learn-lesson", gap="xsmall"):
        _lesson(desk)


def _lesson(desk: Desk) -> None:
    playground, kind = desk.playground, desk.playground.setup.kind
    chapters: dict[str, Callable[[], Html]] = {
        "In words": partial(summary, kind),
        "Shape rule": partial(shape_rule, playground.debugger.sized, playground.node),
        "Parameters": lambda: parameter_meanings(kind) or tag("p.muted", f"{kind} has no parameters."),
        "numpy": partial(in_numpy, kind),
        "Runtime": partial(runtime_differences, kind),
    }
    chosen = st.segmented_control(
        "Lesson", list(chapters), default="In words", required=True, key="chapter",
        label_visibility="collapsed", size="small", width="stretch",
    )  # fmt: skip
    markup = joined(remarks(playground.resolved.diagnostics), chapters[chosen]())
    show_pane(markup, key="lesson", height="calc((var(--desk) - 52px) / var(--lesson-zoom))", subject=kind + chosen)


def _session(desk: Desk) -> Session:
    playground = desk.playground
    session = Session(f"{playground.setup.kind}.ms", Debugger(playground.model, playground.inputs))
    session.select(playground.node)
    return session


def _choose_operator(desk: Desk) -> None:
    kind, groups = desk.playground.setup.kind, {_IN_DEPTH: list(presets()), _ALL: sorted(OPERATORS), **families()}
    found = search(desk.sought)

    def choose(chosen: str) -> None:
        desk.open(Setup.of(chosen))

    def narrow(group: str) -> None:
        desk.group, desk.sought = group, ""
        if kind not in groups[group]:
            choose(groups[group][0])

    def seek(text: str) -> None:
        desk.sought = text
        if best := search(text):
            choose(best[0])
        elif text.strip():
            desk.problem = f"No operator is known as {text!r:.60}, here or in ONNX, PyTorch or TensorFlow."

    group = next(name for name in (desk.group, _IN_DEPTH, _ALL) if kind in groups.get(name, ()))
    listed = found if kind in found else groups[group]
    _select("Family", group, narrow, "family", list(groups), 160)
    _select("Operator", kind, choose, "operator", listed, 250)
    hint = "Search: Conv, nn.MaxPool2d, permute"
    options = {"placeholder": hint, "icon": ":material/search:", "label_visibility": "collapsed", "max_chars": 100}
    bound(st.text_input, "Search", desk.sought, seek, "search", **options)


def _select(label: str, value: str, choose: Callable[[str], None], key: str, options: list[str], width: int) -> None:
    bound(st.selectbox, label, value, choose, key, options=options, label_visibility="collapsed", width=width)


def _choose_case(desk: Desk, preset: Preset | None) -> None:
    kind = desk.playground.setup.kind
    cases = {case.title: case for case in presets().get(kind, ())}

    def choose(title: str | None) -> None:
        case = cases.get(title or "")
        desk.open(case.setup if case else Setup.of(kind), case.view if case else None)

    def worded(title: str) -> str:
        return f":material/warning: {title}" if title in cases and cases[title].breaks else title

    plain = "Example" if desk.playground.setup == Setup.of(kind) else None
    options = {"options": list(cases) or ["Example"], "format_func": worded, "label_visibility": "collapsed"}
    bound(st.pills, "Cases", preset.title if preset else None if cases else plain, choose, f"case-{kind}", **options)


def _notice(desk: Desk, preset: Preset | None) -> Html:
    if desk.problem:
        return tag("div.note.error", desk.problem, role="alert")
    opening = cleandoc(OPERATORS[desk.playground.setup.kind].__doc__ or "").partition("\n\n")[0]
    return tag("div", desk.remark or inline(preset.notice if preset else opening))
