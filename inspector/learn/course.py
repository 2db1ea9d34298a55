"""The course's contents, and the button that leads from one step to the next."""

from itertools import groupby

from engine.teaching.course import CourseStep, course, step_after, step_at
from inspector.learn.state import LearnState
from inspector.markup.controls import bar, button, icon
from inspector.markup.tags import Html, joined, tag
from inspector.state.actions import action
from inspector.views.pane import show_pane


def _step(link: str) -> CourseStep | None:
    return next((step for step in course() if step.link == link), None)


@action("course-open")
def open_step(state: LearnState, link: str) -> None:
    state.open_step(_step(link))


@action("course-next")
def go_on(state: LearnState, link: str) -> None:
    """An exercise is done only when it is solved, but it may be skipped."""
    step = _step(link)
    if step and not step.is_exercise:
        state.finish(step)
    state.open_step(step and step_after(step))


@action("course-forget")
def forget(state: LearnState) -> None:
    state.forget()


def next_button(state: LearnState) -> Html | None:
    step = step_at(state.link())
    if step is None:
        return None
    following = step_after(step)
    label = f"Next: {following.title}" if following else "Back to the course"
    hint = f"Step {course().index(step) + 1} of {len(course())} in the course. {step.task}"
    return button(label, go_on(step.link), "course-next", symbol="school", title=hint)


def show(state: LearnState, modes: Html) -> None:
    done = {step.link for step in course()} & state.progress.read().done.keys()
    waiting = next((step for step in course() if step.link not in done), None)
    start = waiting and button(
        f"{'Continue' if done else 'Start'}: {waiting.title}", open_step(waiting.link), "continue", style="primary"
    )
    count = tag("span", f"{len(done)} of {len(course())} steps done", key="done")
    show_pane(
        bar(modes, count, tag("progress", value=len(done), max=len(course())), start, style="learn"), key="learn-bar"
    )
    chapters = (
        tag("section", tag("h3", f"{number}. {chapter}"), [_entry(step, step.link in done) for step in steps])
        for number, (chapter, steps) in enumerate(groupby(course(), lambda step: step.chapter), 1)
    )
    again = tag(
        "details",
        tag("summary.muted", "Start the course again"),
        button("Forget my progress, answers and repairs", forget(), "forget"),
    )
    problem = state.problem and tag("div.note.error", state.problem, role="alert")
    show_pane(joined(problem, tag("div.course", chapters, again)), key="course")


def _entry(step: CourseStep, done: bool) -> Html:
    symbol = "check_circle" if done else "edit" if step.is_exercise else "play_circle"
    words = tag("span", tag("b", step.title), tag("span.muted", step.task))
    hint = "Done" if done else "Exercise" if step.is_exercise else None
    return tag("button.done" if done else "button", icon(symbol), words, act=open_step(step.link), title=hint)
