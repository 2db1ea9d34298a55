"""The playground: an operator's tensors across the screen, and under them its controls and its lesson."""

from collections.abc import Callable
from functools import partial
from inspect import cleandoc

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
from inspector.learn.state import VIEWS, LearnState
from inspector.learn.workbench import open_in_workbench, workbench_button
from inspector.markup.controls import bar, button, icon, segments, select, text_field
from inspector.markup.diagnosis import drawn_error, remarks
from inspector.markup.lesson import in_numpy, parameter_meanings, runtime_differences, shape_rule, summary
from inspector.markup.tags import Html, inline, joined, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.state.workspace import workspace
from inspector.views.actions import remember
from inspector.views.pane import show_pane

_IN_DEPTH, _ALL = "taught in depth", "all operators"
_FORM_HEIGHT = "calc(var(--lower-row) - 18px)"


def _groups() -> dict[str, list[str]]:
    return {_IN_DEPTH: list(presets()), _ALL: sorted(OPERATORS), **families()}


@value_action("learn-operator")
def choose_operator(state: LearnState, kind: str) -> None:
    state.open(Setup.of(kind))


@value_action("learn-family")
def choose_family(state: LearnState, group: str) -> None:
    state.group, state.search_text = group, ""
    if state.playground.setup.kind not in _groups()[group]:
        state.open(Setup.of(_groups()[group][0]))


@value_action("learn-search")
def seek(state: LearnState, text: str) -> None:
    state.search_text = text
    if best := search(text):
        state.open(Setup.of(best[0]))
    elif text.strip():
        state.problem = f"No operator is known as {text!r:.60}, here or in ONNX, PyTorch or TensorFlow."


@value_action("learn-case")
def choose_case(state: LearnState, title: str, kind: str) -> None:
    case = next((case for case in presets().get(kind, ()) if case.title == title), None)
    state.open(case.setup if case else Setup.of(kind), case.view if case else None)


@value_action("learn-view")
def choose_view(state: LearnState, view: str) -> None:
    state.view = view


@action("learn-download")
def download(state: LearnState) -> Download:
    model = state.playground.model
    return Download(f"{state.playground.setup.kind}.ms", lambda out: out.write(as_file(model)))


@action("learn-to-workbench")
def to_workbench(state: LearnState) -> None:
    playground = state.playground
    session = Session(f"{playground.setup.kind}.ms", Debugger(playground.model, playground.inputs))
    session.select(playground.node)
    open_in_workbench(str(state.link()), session)


def show(state: LearnState, modes: Html) -> None:
    playground, preset = state.playground, preset_of(state.playground.setup, state.view)
    save = button(".ms", download(), "download", symbol="download")
    show_pane(bar(modes, _operator_menus(state), save, workbench_button(to_workbench())), key="learn-bar")
    show_pane(bar(_cases(state, preset)), key="cases")
    with st.container(key="notice-bar", horizontal=True, gap="xxsmall", vertical_alignment="center", wrap=False):
        show_pane(_notice(state, preset), key="notice", large=True)
        views = {view: VIEWS[view] for view in views_of(playground)}
        chooser = views and segments(views, state.view if state.view in views else "stages", choose_view(), "view")
        show_pane(bar(chooser, player.buttons(state)), key="player", width="content")
    with st.container(key="stage", horizontal=True, gap="small", wrap=False):
        with st.container(key="stage-cards"):
            player.show_tensors(state)
        if playground.errors:
            drawn = joined(drawn_error(explain(playground.debugger.sized, error)) for error in playground.errors)
            show_pane(drawn, key="error", height="var(--stage)", large=True)
    tensors, parameters, words = st.columns([28, 35, 37], gap="xsmall")
    with tensors.container(key="box-learn-tensors"):
        show_pane(editors.tensor_rows(state), key="tensor-form", height=_FORM_HEIGHT, subject=str(state.example))
    with parameters.container(key="box-learn-parameters"):
        show_pane(editors.parameter_form(state), key="parameter-form", height=_FORM_HEIGHT, subject=str(state.example))
    with words.container(key="box-learn-lesson", gap="xsmall"):
        _lesson(state)


def _lesson(state: LearnState) -> None:
    playground, kind = state.playground, state.playground.setup.kind
    chapters: dict[str, Callable[[], Html]] = {
        "In words": partial(summary, kind),
        "Shape rule": partial(shape_rule, playground.debugger.sized, playground.node),
        "Parameters": lambda: parameter_meanings(kind) or tag("p.muted", f"{kind} has no parameters."),
        "numpy": partial(in_numpy, kind),
        "Runtime": partial(runtime_differences, kind),
    }
    chosen = workspace().chosen("chapter", chapters)
    show_pane(
        bar(segments(chapters.keys(), chosen, remember("chapter"), style="stretch"), style="small"), key="chapter"
    )
    markup = joined(remarks(playground.resolved.diagnostics), chapters[chosen]())
    show_pane(
        markup, key="lesson", height="calc((var(--lower-row) - 52px) / var(--lesson-zoom))", subject=kind + chosen
    )


def _operator_menus(state: LearnState) -> Html:
    kind, groups, found = state.playground.setup.kind, _groups(), search(state.search_text)
    group = next(name for name in (state.group, _IN_DEPTH, _ALL) if kind in groups.get(name, ()))
    hint = "Search: Conv, nn.MaxPool2d, permute"
    return joined(
        select("Family", groups.keys(), group, choose_family(), "family"),
        select("Operator", found if kind in found else groups[group], kind, choose_operator(), "operator"),
        text_field(
            "Search", state.search_text, seek(), "search", prefix=icon("search"), placeholder=hint, maxlength=100
        ),
    )


def _cases(state: LearnState, preset: Preset | None) -> Html:
    setup = state.playground.setup
    cases = {case.title: (case.breaks and icon("warning"), case.title) for case in presets().get(setup.kind, ())}
    chosen = preset.title if preset else "Example" if setup == Setup.of(setup.kind) else None
    return segments(cases or ["Example"], chosen, choose_case(setup.kind), style="pills")


def _notice(state: LearnState, preset: Preset | None) -> Html:
    if state.problem:
        return tag("div.note.error", state.problem, role="alert")
    opening = cleandoc(OPERATORS[state.playground.setup.kind].__doc__ or "").partition("\n\n")[0]
    return tag("div", state.remark or inline(preset.notice if preset else opening))
