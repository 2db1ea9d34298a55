"""One browser tab's work. Nothing here imports Streamlit."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import sample_models
from engine.base.errors import ModelFileError, counted
from inspector.launch import launched_models, named_path
from inspector.state.inbox import Inbox
from inspector.state.kept_edits import KeptEdits
from inspector.state.kept_files import KeptFiles
from inspector.state.session import Session
from inspector.state.tasks import Jobs
from inspector.state.transfers import Transfers, Upload

FIRST_SAMPLE = "shape_classifier"
_FILES = ("sample:", "file:", "upload:")  # the origins that are not examples from the Learn page
_READING_SECONDS = 3  # a notice outlasts the actions that follow it more quickly than this


class PageState:
    """What one page keeps in a workspace. It is made, without arguments, when it is first needed."""

    def attach(self, files: KeptFiles | None, notify: Callable[[str], None]) -> None:
        """Called once, with the visitor's kept files and the way to tell them something."""

    def shown_session(self) -> Session | None:
        """A model that the page shows in place of the open one."""
        return None


State = TypeVar("State", bound=PageState)


@dataclass(eq=False)
class Workspace:
    sessions: dict[str, Session] = field(default_factory=dict)  # by origin; the open one is last
    notices: dict[str, float] = field(default_factory=dict)  # each with the time at which it was given
    choices: dict[str, Any] = field(default_factory=dict)  # of controls that only choose what is shown, by key
    uploads: dict[str, list[Upload]] = field(default_factory=dict)  # that wait for a button to use them, by key
    dialog: str = ""  # the open one
    destination: str = ""  # the title of a page to turn to
    address: Mapping[str, str] | None = None  # the query of a link or of the Back button, until a page follows it
    inbox: Inbox = field(default_factory=Inbox)
    jobs: Jobs = field(default_factory=Jobs)
    transfers: Transfers = field(default_factory=Transfers)
    token: str = field(default_factory=lambda: secrets.token_hex(16))  # in the addresses of its transfers
    kept_files: KeptFiles | None = None
    _lock: threading.RLock = field(default_factory=threading.RLock)
    _states: dict[type, Any] = field(default_factory=dict)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Round every run of the page or of a fragment: Streamlit starts one without waiting for the last to end."""
        CURRENT.set(self)
        with self._lock:
            yield

    def state(self, kind: type[State]) -> State:
        if kind not in self._states:
            self._states[kind] = kind()
            self._states[kind].attach(self.kept_files, self.notify)
        return self._states[kind]

    def chosen(self, key: str, options: Iterable[str]) -> str:
        """The user's choice, or the first option."""
        listed = list(options)
        return self.choices[key] if self.choices.get(key) in listed else listed[0]

    def notify(self, notice: str) -> None:
        self.notices[notice] = time.monotonic()

    def drop_read_notices(self, now: float) -> None:
        self.notices = {notice: given for notice, given in self.notices.items() if now - given < _READING_SECONDS}

    @property
    def origin(self) -> str:
        """Where the open model came from, such as "sample:crop"."""
        if not self.sessions:
            self._open_first()
        return next(reversed(self.sessions))

    @property
    def session(self) -> Session:
        origin = self.origin  # which may open the first model
        return self.sessions[origin]

    def shown_session(self, identity: str) -> Session | None:
        shown = [*list(self.sessions.values())[-1:], *(state.shown_session() for state in self._states.values())]
        return next((session for session in shown if session and session.identity == identity), None)

    def open(self, origin: str, make: Callable[[], Session]) -> bool:
        """Turn to another model, or back to one with its work. If it cannot be opened, nothing changes."""
        try:
            session = self.sessions.get(origin) or make()
        except ModelFileError as error:
            self.notify(str(error))
            return False
        if origin not in self.sessions and origin.startswith(_FILES):
            self._restore_edits(session)
        self.sessions = {name: kept for name, kept in self.sessions.items() if kept.holds_work and name != origin}
        self.sessions[origin] = session
        return True

    def _restore_edits(self, session: Session) -> None:
        if self.kept_files is None:
            return
        KeptEdits(self.kept_files).attach(session, self.notify)
        if session.model.edits:
            session.tab = "Edits"
            session.remark = f"{counted(len(session.model.edits), 'edit')} brought back from your last visit."

    def open_sample(self, name: str) -> bool:
        return self.open(f"sample:{name}", lambda: Session.of_sample(name))

    def open_launched(self, name: str) -> bool:
        path = launched_models().get(name)
        if path is None:
            self.notify(f"{name} is no longer in the folder that was named at launch.")
        return path is not None and self.open(f"file:{name}", lambda: Session.of_file(name, path))

    def _open_first(self) -> None:
        launched = launched_models()
        if named_path() and not launched:
            self.notify("The folder named at launch holds no .ms file, so a sample is open.")
        if not (launched and self.open_launched(next(iter(launched)))):
            self.open_sample(FIRST_SAMPLE)

    def link(self) -> dict[str, str]:
        """The query that opens the same model, if one does."""
        kind, _, name = self.origin.partition(":")
        return {"model": name} if kind in ("sample", "file") else {}

    def follow(self, query: Mapping[str, str]) -> None:
        name = query.get("model")
        if name is None or (self.sessions and query == self.link()):
            return
        if name in launched_models():
            self.open_launched(name)
        elif name in sample_models.stories():
            self.open_sample(name)
        else:
            self.notify(f"No sample or launched file is named {name!r:.80}, so {self.session.title} is open.")

    def reload(self) -> None:
        """Open the file again after it has changed on disk, and repeat the edits."""
        old = self.session
        self.sessions[self.origin], lost = old.reopened()
        self.notices.clear()
        self.session.keep_edits = old.keep_edits
        self.session.store_edits(self.notify)
        for sentence in lost:
            self.notify(sentence)


CURRENT: ContextVar[Workspace] = ContextVar("workspace")


def workspace() -> Workspace:
    """That of the tab whose page is being drawn, or whose event is being applied."""
    return CURRENT.get()
