"""The exercise of predicting an output's shape. Nothing about the output is sent until it is over."""

from typing import Any

import streamlit as st

from engine.base.errors import UsageError
from engine.explain.explain import explain
from engine.teaching.questions import ASKED, Question
from inspector.learn.state import Desk, Quiz
from inspector.markup.diagnosis import drawn_error
from inspector.markup.lesson import parameter_meanings, shape_rule, summary
from inspector.markup.tags import Html, joined, table, tag
from inspector.views.controls import bound
from inspector.views.pane import show_pane
from inspector.wording import sizes, value_words

_MIXED = "mixed operators"


def show(desk: Desk, bar: Any) -> None:
    quiz, question = desk.quiz, desk.quiz.question

    def ask(number: int, kind: str | None) -> None:
        desk.quiz, desk.problem = Quiz(number, None if kind == _MIXED else kind), ""

    def explore() -> None:
        desk.open(question.playground.setup)
        desk.mode = "play"

    with bar:
        options = {"options": [_MIXED, *ASKED], "label_visibility": "collapsed", "width": 250}
        bound(st.selectbox, "Operator", quiz.kind or _MIXED, lambda kind: ask(quiz.number, kind), "asked", **options)
    over = quiz.right or quiz.revealed
    asking, answering = st.columns(2, gap="xsmall")
    with asking.container(key="box-learn-question"):
        show_pane(
            joined(desk.problem and tag("div.note.error", desk.problem), _question(quiz)), key="question", large=True
        )
        _answer_form(quiz, over)
        if quiz.remark:
            note = tag("div.note.fine" if quiz.right else "div.note.warning", quiz.remark, role="status")
            show_pane(note, key="marked", large=True)
        with st.container(horizontal=True, gap="xsmall"):
            following = (quiz.number + 1, quiz.kind)
            st.button("Next question", "next-question", None, ask, following, type="primary" if over else "secondary")
            if over:
                st.button("See it in the playground", "explore", on_click=explore)
            else:
                st.button("Show the answer", "reveal", on_click=setattr, args=(quiz, "revealed", True))
    with answering.container(key="box-learn-answer"):
        markup = _worked(question) if over else joined(summary(question.kind), parameter_meanings(question.kind))
        show_pane(markup, key="worked", large=True)


def _question(quiz: Quiz) -> Html:
    question = quiz.question
    rows = [(f"shape of {label}", sizes(shape)) for label, shape in question.shapes.items()]
    rows += [(name, value_words(value)) for name, value in question.parameters.items()]
    scales = "size" in question.parameters and tag("p.muted", "size holds floats, so these are scales.")
    return joined(
        tag("h3", f"Question {quiz.number}"),
        tag("header", tag("h2", f"What shape does {question.kind} give?")),
        table("table.ruled", (), ((tag("code", name), tag("b.value", value)) for name, value in rows)),
        scales,
    )


def _answer_form(quiz: Quiz, over: bool) -> None:
    key = f"guess-{quiz.number}-{quiz.kind}"

    def mark(fails: bool) -> None:
        try:
            quiz.right, quiz.remark = quiz.question.mark(None if fails else st.session_state[key])
        except UsageError as error:
            quiz.remark = str(error)

    with st.form("answer", border=False), st.container(key="guess", horizontal=True, gap="xsmall"):
        st.text_input("Shape", key=key, placeholder="such as 1, 8, 8, 16", label_visibility="collapsed", disabled=over)
        st.form_submit_button("Check", key="check", on_click=mark, args=(False,), type="primary", disabled=over)
        st.form_submit_button("It fails", key="fails", on_click=mark, args=(True,), disabled=over)


def _worked(question: Question) -> Html:
    playground = question.playground
    model = playground.debugger.sized
    return joined(
        tag("header", tag("h2", "It fails" if question.answer is None else f"The output is {sizes(question.answer)}")),
        (drawn_error(explain(model, error)) for error in playground.errors),
        shape_rule(model, playground.node),
    )
