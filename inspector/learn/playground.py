"""The playground: an operator's tensors across the screen, and under them its controls and its lesson."""

from collections.abc import Callable
from functools import partial
from inspect import cleandoc

import streamlit as st

from engine.explain.explain import explain
from engine.ops import OPERATORS
from engine.teaching.catalogue import families
from engine.teaching.download import as_file
from engine.teaching.lessons import lessons
from engine.teaching.presets import Preset, cases_of, preset_of, presets
from engine.teaching.setup import Setup
from inspector.learn import editors, player
from inspector.learn.course import next_button
from inspector.learn.matches import seek, show_matches
from inspector.learn.scene import views_of
from inspector.learn.stages import stage_graph, stage_link
from inspector.learn.state import LearnState
from inspector.learn.workbench import open_in_workbench, workbench_button
from inspector.markup.controls import bar, button, icon, segments, select, text_field
from inspector.markup.diagnosis import drawn_error, remarks
from inspector.markup.lesson import in_numpy, parameter_meanings, runtime_differences, shape_rule, summary
from inspector.markup.tags import Html, inline, joined, prose, tag
from inspector.state.actions import action, value_action
from inspector.state.session import Session
from inspector.state.transfers import Download
from inspector.state.workspace import workspace
from inspector.views.actions import remember
from inspector.views.pane import show_pane

_LESSONS, _IN_DEPTH, _ALL = "lessons", "taught in depth", "all operators"


def _groups() -> dict[str, list[str]]:
    return {_LESSONS: list(lessons()), _IN_DEPTH: list(presets()), _ALL: sorted(OPERATORS), **families()}


@value_action("learn-operator")
def choose_topic(state: LearnState, topic: str) -> None:
    state.open(Setup.of(topic))


@value_action("learn-family")
def choose_family(state: LearnState, group: str) -> None:
    state.group = group
    state.search_text, state.matches = "", []
    if state.playground.setup.topic not in _groups()[group]:
        state.open(Setup.of(_groups()[group][0]))


@value_action("learn-case")
def choose_case(state: LearnState, title: str, topic: str) -> None:
    if case := next((case for case in cases_of(topic) if case.title == title), None):
        state.open(case.setup, case.view, case.stage)
    else:
        state.open(Setup.of(topic))


@value_action("learn-view")
def choose_view(state: LearnState, view: str) -> None:
    state.view = view


@action("learn-download")
def download(state: LearnState) -> Download:
    model = state.playground.model
    return Download(f"{state.playground.setup.topic}.ms", lambda out: out.write(as_file(model)))


@action("learn-to-workbench")
def to_workbench(state: LearnState) -> None:
    playground = state.playground
    session = Session(f"{playground.setup.topic}.ms", playground.new_debugger())
    session.select(playground.node)
    open_in_workbench(session)


def show(state: LearnState, modes: Html) -> None:
    playground, preset = state.playground, preset_of(state.playground.setup, state.view)
    save = button(".ms", download(), "download", symbol="download")
    menus = bar(modes, _operator_menus(state), save, workbench_button(to_workbench()), style="learn")
    with st.container(gap="xsmall"):  # or the matches, as they come and go, would have all below them mounted anew
        show_pane(menus, key="learn-bar")
        show_matches(state)
    show_pane(bar(_cases(state, preset), next_button(state), style="cases"), key="cases")
    if playground.setup.lesson:
        show_pane(stage_graph(state, playground.setup.lesson), key="stages")
    views = views_of(playground)
    view = state.view if state.view in views else "stages"
    key = "problem-bar" if state.problem else "notice-bar"  # on a phone, only a problem goes above the tensors
    with st.container(key=key, horizontal=True, gap="xxsmall", vertical_alignment="center", wrap=False):
        show_pane(_notice(state, preset), key="notice", large=True)
        chooser = views and segments(views, view, choose_view(), "view")
        show_pane(bar(chooser, player.buttons(state), style="cases"), key="player", width="content")
    with st.container(key="stage-all" if view == "all" else "stage", horizontal=True, gap="small", wrap=False):
        with st.container(key="stage-cards"):
            player.show_tensors(state)
        if playground.errors:
            explained = (explain(playground.debugger.sized, error) for error in playground.errors)
            drawn = joined(drawn_error(found, partial(stage_link, state)) for found in explained)
            show_pane(drawn, key="error", height="var(--stage)", large=True)
    tensors, parameters, words = st.columns([28, 35, 37], gap="xsmall")
    subject = f"{state.example} {playground.stage}"
    with tensors.container(key="box-learn-tensors"):
        show_pane(editors.tensor_rows(state), key="tensor-form", height="var(--form)", subject=subject)
    with parameters.container(key="box-learn-parameters"):
        show_pane(editors.parameter_form(state), key="parameter-form", height="var(--form)", subject=subject)
    with words.container(key="box-learn-lesson", gap="xsmall"):
        _chapters(state)


def _chapters(state: LearnState) -> None:
    playground, kind, lesson = state.playground, state.playground.kind, state.playground.setup.lesson
    chapters: dict[str, Callable[[], Html]] = {
        "In words": lambda: joined(lesson and (prose(lesson.about), tag("h3", kind)), summary(kind)),
        "Shape rule": partial(shape_rule, playground.debugger.sized, playground.node),
        "Parameters": lambda: parameter_meanings(kind) or tag("p.muted", f"{kind} has no parameters."),
        "numpy": partial(in_numpy, kind, playground.debugger, playground.node),
        "Runtime": partial(runtime_differences, kind),
    }
    chosen = workspace().chosen("chapter", chapters)
    show_pane(
        bar(segments(chapters.keys(), chosen, remember("chapter"), style="stretch"), style="small"), key="chapter"
    )
    unlinked = [found._replace(node_index=None) for found in playground.resolved.diagnostics]
    show_pane(joined(remarks(unlinked), chapters[chosen]()), key="lesson", height="var(--words)", subject=kind + chosen)


def _operator_menus(state: LearnState) -> Html:
    kind, groups = state.playground.setup.topic, _groups()
    group = next(name for name in (state.group, _LESSONS, _IN_DEPTH, _ALL) if kind in groups.get(name, ()))
    hint = "Search: Conv, nn.MaxPool2d, permute"
    titles = {topic: lessons()[topic].title if topic in lessons() else topic for topic in groups[group]}
    return joined(
        select("Family", groups.keys(), group, choose_family(), "family"),
        select("Operator", titles, kind, choose_topic(), "operator"),
        text_field(
            "Search", state.search_text, seek(), "search", prefix=icon("search"), placeholder=hint, maxlength=100
        ),
    )


def _cases(state: LearnState, preset: Preset | None) -> Html:
    setup = state.playground.setup
    cases = {case.title: (case.breaks and icon("warning"), case.title) for case in cases_of(setup.topic)}
    chosen = preset.title if preset else "Example" if setup == Setup.of(setup.topic) else None
    return segments(cases or ["Example"], chosen, choose_case(setup.topic), style="pills")


def _notice(state: LearnState, preset: Preset | None) -> Html:
    if state.problem:
        return tag("div.note.error", state.problem, role="alert")
    playground = state.playground
    if preset and preset.notice and preset.stage in (None, playground.stage):
        words = preset.notice
    elif playground.setup.lesson:
        words = playground.setup.lesson.stages[playground.stage].says
    else:
        words = cleandoc(OPERATORS[playground.kind].__doc__ or "").partition("\n\n")[0]
    return tag("div", state.remark or inline(words))
