"""The progress of long work with its Stop button, and what stands in for a result that is still missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from inspector.markup.controls import bar, button
from inspector.markup.tags import Act, Html, tag
from inspector.state.actions import action
from inspector.state.dispatch import STOP
from inspector.state.tasks import QUIET_SECONDS, Job, Task
from inspector.state.workspace import Workspace
from inspector.views.pane import show_pane

_POLL_SECONDS = 0.1
_UNASKED_QUIET_SECONDS = 0.7  # longer, since the page can be used meanwhile


@action("stop-jobs")
def stop_jobs(space: Workspace) -> None:
    space.jobs.stop()


@action("go-on")
def go_on(space: Workspace) -> None:
    space.jobs.go_on()


def unfinished(job: Job[Any]) -> Html:
    if not job.stopped:
        return tag("div.fix.best.muted", f"{job.words}…")
    words = f"{job.words} was stopped before it had an answer."
    return tag("div.fix.best", tag("span", words), tag("button.action", "Go on", act=go_on(), key="go-on"))


def _progress(task: Task[Any]) -> tuple[float, str]:
    return task.share, f"{task.words}… {task.seconds:.0f} s"


def _panel(key: str, task: Task[Any], stop: Act, shortcut: str | None) -> DeltaGenerator:
    """Gives its progress bar."""
    with st.container(key=key, horizontal=True, vertical_alignment="center"):
        progress_bar = st.progress(*_progress(task))
        show_pane(bar(button("Stop", stop, "stop", shortcut=shortcut)), key=f"stop-{key}", width="content")
    return progress_bar


def await_events(tasks: Iterator[Task[Any]]) -> None:
    """The page is drawn only after them."""
    slot, progress_bar = st.empty(), None
    for task in tasks:
        if progress_bar:
            progress_bar.progress(*_progress(task))
        elif task.seconds >= QUIET_SECONDS:
            with slot:
                progress_bar = _panel("progress-event", task, STOP, "Escape")
    if progress_bar:
        slot.empty()


@contextmanager
def awaiting_jobs(space: Workspace) -> Iterator[None]:
    """Round the drawing of a page, which is drawn again as soon as one of the jobs that it lacks is done."""
    # A late poll writes where its fragment was, so that has to be the same container on every page.
    corner = st.container(key="jobs")
    drawing = True

    @st.fragment(run_every=_POLL_SECONDS)
    def poll() -> None:
        if drawing:  # a job that started now would hold up the sending of the page
            return
        with space.entered():
            tasks = [job.start() for job in space.jobs.awaited]
        if any(task.ends_within(_POLL_SECONDS / 2 / len(tasks)) for task in tasks):
            st.rerun()
        if tasks and tasks[0].seconds >= _UNASKED_QUIET_SECONDS:
            # Esc leads to the overview, except behind a dialog, where the button cannot be given the focus.
            _panel("progress-job", tasks[0], stop_jobs(), "Escape" if space.dialog else None)

    space.jobs.begin_drawing()
    yield
    space.jobs.end_drawing()
    if space.jobs.awaited:
        with corner:
            poll()
    drawing = False
