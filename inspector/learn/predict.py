"""The exercise of predicting an output's shape. Nothing about the output is sent until it is over."""

import streamlit as st

from engine.base.errors import UsageError
from engine.explain.explain import explain
from engine.files.typed import format_shape, parse_shape
from engine.teaching.questions import ASKED, Question
from inspector.learn.course import next_button
from inspector.learn.progress import FAILS
from inspector.learn.state import LearnState, Quiz
from inspector.markup.controls import bar, button, form, select, submit, text_field
from inspector.markup.diagnosis import drawn_error
from inspector.markup.lesson import parameter_meanings, shape_rule, summary
from inspector.markup.tags import Html, joined, table, tag
from inspector.state.actions import action, value_action
from inspector.views.pane import show_pane
from inspector.wording import sizes, value_words

_MIXED = "mixed operators"


@value_action("quiz-operator")
def choose_operator(state: LearnState, kind: str) -> None:
    state.ask(state.quiz.number, None if kind == _MIXED else kind)


@action("quiz-question")
def ask(state: LearnState, number: int) -> None:
    state.ask(number, state.quiz.kind)


@value_action("quiz-answer")
def answer(state: LearnState, fields: dict[str, str], number: int, kind: str | None) -> None:
    quiz = state.quiz
    if (number, kind) != (quiz.number, quiz.kind):
        raise UsageError("That answer was to another question, so it was not marked.")
    try:
        quiz.mark(FAILS if "fails" in fields else format_shape(parse_shape(fields["shape"])))
    except UsageError as error:
        quiz.remark = str(error)
        return
    with state.progress.changing() as progress:
        progress.guesses[quiz.name] = quiz.guess
    if quiz.right:
        state.solved()


@action("quiz-reveal")
def reveal(state: LearnState, number: int) -> None:
    if number == state.quiz.number:
        state.quiz.revealed = True
        with state.progress.changing() as progress:
            progress.revealed[state.quiz.name] = True


@action("quiz-explore")
def explore(state: LearnState) -> None:
    state.open(state.quiz.question.playground.setup)


def show(state: LearnState, modes: Html) -> None:
    quiz, question = state.quiz, state.quiz.question
    menu = select("Operator", [_MIXED, *ASKED], quiz.kind or _MIXED, choose_operator(), "asked")
    show_pane(bar(modes, menu, tag("span.grow"), next_button(state), style="learn"), key="learn-bar")
    over = quiz.right or quiz.revealed
    asking, answering = st.columns(2, gap="xsmall")
    with asking.container(key="box-learn-question"):
        problem = state.problem and tag("div.note.error", state.problem)
        show_pane(joined(problem, _question(quiz)), key="question", large=True)
        show_pane(_answer_form(quiz, over), key="answer", large=True)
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


def _answer_form(quiz: Quiz, over: bool) -> Html:
    typed = "" if quiz.guess == FAILS else quiz.guess
    guess = text_field("Shape", typed, "shape", "guess", placeholder="such as 1, 8, 8, 16", disabled=over)
    checks = not over and (submit("Check", "check"), submit("It fails", "fails", name="fails", style=""))
    mark = tag("div.note.fine" if quiz.right else "div.note.warning", quiz.remark, role="status", key="marked")
    onward = button("Next question", ask(quiz.number + 1), "next-question", style="primary" if over else "")
    if over:
        other = button("See it in the playground", explore(), "explore")
    else:
        other = button("Show the answer", reveal(quiz.number), "reveal")
    return tag(
        "div.stack", form(answer(quiz.number, quiz.kind), bar(guess, checks)), quiz.remark and mark, bar(onward, other)
    )


def _worked(question: Question) -> Html:
    playground = question.playground
    model = playground.debugger.sized
    return joined(
        tag("header", tag("h2", "It fails" if question.answer is None else f"The output is {sizes(question.answer)}")),
        (drawn_error(explain(model, error), lambda name, node: tag("b", name)) for error in playground.errors),
        shape_rule(model, playground.node),
    )
