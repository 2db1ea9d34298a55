"""Applies the browser's events, each exactly once and in order. Nothing here imports Streamlit."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from engine.base.errors import ModelError, ModelFileError, UsageError
from inspector.state.actions import ACTIONS, Outcome
from inspector.state.inbox import Event
from inspector.state.session import Session
from inspector.state.tasks import Stopped, Task
from inspector.state.transfers import Download
from inspector.state.workspace import Workspace

STOP = ("stop",)  # the one act that is heeded out of turn

_WAIT_SECONDS = 0.05


def dispatch(space: Workspace, client: str, events: Sequence[Event]) -> Iterator[Task[None]]:
    """Apply the events that are new. While one takes long, yield its task again and again.

    Streamlit may end the caller at any yield. Handlers run in a thread of their own, so that they are never cut short,
    and the next call waits for the one that is under way.
    """
    inbox = space.inbox
    fresh = [event for event in events if event.number > inbox.applied.get(client, 0)]
    last_stop = max((event.number for event in fresh if event.parts == STOP), default=0)
    if inbox.task:
        inbox.task.stopping |= bool(last_stop)
        yield from _finish(inbox.task)
    for event in fresh:
        inbox.applied[client] = event.number
        if event.parts != STOP:
            inbox.task = Task(partial(_run, space, client, event), stopping=event.number < last_stop)
            yield from _finish(inbox.task)


def _finish(task: Task[None]) -> Iterator[Task[None]]:
    while not task.ends_within(_WAIT_SECONDS):
        yield task


def _run(space: Workspace, client: str, event: Event) -> None:
    space.drop_read_notices(time.monotonic())
    try:
        outcome = _apply(space, event)
        if isinstance(outcome, Download):
            _offer(space, client, outcome)
        elif outcome:
            space.notify(outcome)
    except Stopped as stopped:
        space.notify(f"{stopped} was stopped before its end. Ask for it again to go on.")
    except (ModelError, ModelFileError, UsageError) as error:
        space.notify(str(error))
    except Exception as error:  # a bug of ours, which the page shows as Streamlit would
        space.inbox.crashes.append(error)


def _apply(space: Workspace, event: Event) -> Outcome:
    name, *arguments = event.parts
    action = ACTIONS.get(name)
    if action is None:
        raise UsageError("The server has been restarted, so that was not done. Try it again.")
    if event.failure:
        raise UsageError(f"The upload failed. {event.failure}")
    if action.takes_value:
        arguments.insert(0, space.transfers.uploaded(event.upload, event.files) if event.upload else event.value)
    if action.subject is not Session:
        return action.handler(space if action.subject is Workspace else space.state(action.subject), *arguments)
    session = space.shown_session(event.session)
    if session is None:
        raise UsageError("That was meant for a model that is no longer open, so it was not done.")
    if action.exact and event.revision != session.revision:
        if event.repeated:
            return None
        raise UsageError("The model or its inputs changed after that was shown, so it was not done. Look again.")
    with session.following_changes(space.notify):
        return action.handler(session, *arguments)


def _offer(space: Workspace, client: str, download: Download) -> None:
    try:
        token = space.transfers.offer(download)
    except (ModelError, ModelFileError, UsageError) as error:
        raise UsageError(f"{download.name} was not downloaded. {error}") from error
    except OSError as error:
        raise UsageError(
            f"{download.name} was not downloaded. The server cannot write it: {error.strerror}."
        ) from error
    space.inbox.downloads.append((client, token))
    if download.remark:
        space.notify(download.remark)
