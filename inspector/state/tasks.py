"""Long work, in threads of its own: it says how far it has got, and can be stopped. Nothing here imports Streamlit."""

import time
from collections.abc import Callable
from concurrent import futures
from contextvars import copy_context
from threading import Thread
from typing import Any, Generic, TypeVar

from engine.base.progress import watched

Value = TypeVar("Value")
QUIET_SECONDS = 0.25  # for which work may go on unannounced


class Stopped(Exception):
    """The user has pressed Stop. The message says what was under way."""


class Task(Generic[Value]):
    """It starts at once. Once `stopping` is set, its next report of progress raises Stopped."""

    def __init__(self, work: Callable[[], Value], words: str = "Working", stopping: bool = False) -> None:
        self.words = words
        self.share = 0.0
        self.stopping = stopping
        self.outcome: futures.Future[Value] = futures.Future()
        self._started = time.monotonic()
        Thread(target=copy_context().run, args=(self._run, work), daemon=True).start()

    def _run(self, work: Callable[[], Value]) -> None:
        try:
            with watched(self._report):
                self.outcome.set_result(work())
        except BaseException as error:
            self.outcome.set_exception(error)

    def _report(self, done: int, total: int, words: str) -> None:
        self.share = done / max(total, 1)
        self.words = words
        if self.stopping:
            raise Stopped(words)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def ends_within(self, seconds: float | None) -> bool:
        return bool(futures.wait([self.outcome], seconds).done)


class Job(Generic[Value]):
    """Something that a page shows, and that may take too long to wait for while drawing it.

    The work runs beside the user's actions, so it gets a model or a forked debugger, and never the session.
    """

    def __init__(self, words: str, work: Callable[[], Value]) -> None:
        self.words = words
        self.stopped = False  # by the user, so it does not start again by itself
        self.task: Task[Value] | None = None
        self._work = work

    def start(self) -> Task[Value]:
        self.task = self.task or Task(self._work, self.words)
        return self.task

    def cancel(self) -> None:
        if self.task and not self.done:
            self.task.stopping = True
            self.task = None

    @property
    def done(self) -> bool:
        return self.task is not None and self.task.outcome.done()

    def result(self) -> Value:
        """It waits for the work, and raises what the work raised."""
        return self.start().outcome.result()


class Jobs:
    """Those that one tab's page is waiting for. A job goes on only for as long as each drawing asks for it."""

    def __init__(self) -> None:
        self._asked: list[Job[Any]] = []
        self._earlier: list[Job[Any]] = []

    def ready(self, job: Job[Any], eager: bool = True) -> bool:
        """An eager job starts now, and is waited for briefly. Any other starts once the page is drawn."""
        if eager and not job.stopped:
            task = job.start()
            task.ends_within(max(QUIET_SECONDS - task.seconds, 0))
        done = job.done
        if not done and job not in self._asked:
            self._asked.append(job)
        return done

    @property
    def awaited(self) -> list[Job[Any]]:
        return [job for job in self._asked if not job.stopped]

    def begin_drawing(self) -> None:
        self._earlier += self._asked  # a drawing that was interrupted has left its own
        self._asked = []

    def end_drawing(self) -> None:
        for job in self._earlier:
            if job not in self._asked:
                job.cancel()
        self._earlier = []

    def stop(self) -> None:
        for job in (*self._earlier, *self._asked):
            job.cancel()
            job.stopped = not job.done

    def go_on(self) -> None:
        for job in (*self._earlier, *self._asked):
            job.stopped = False
