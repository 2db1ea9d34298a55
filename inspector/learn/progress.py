"""How far a student has come, kept with their other files. docs/teaching.md describes the format."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from engine.base.errors import UsageError
from inspector.state.kept_files import KeptFiles

FORMAT, VERSION = "sporescope-progress", 1
FAILS = "fails"  # the guess that a node gives no output
_MOST_ENTRIES = 2_000  # of each table; the oldest go


@dataclass
class Progress:
    done: dict[str, bool] = field(default_factory=dict)  # by the link of a step of the course
    guesses: dict[str, str] = field(default_factory=dict)  # by a question's operator and number, the latest
    revealed: dict[str, bool] = field(default_factory=dict)  # likewise
    hints: dict[str, int] = field(default_factory=dict)  # by a broken model's name, how many are shown


_ENTRY_TYPES = {"done": bool, "guesses": str, "revealed": bool, "hints": int}


def progress_json(progress: Progress) -> bytes:
    tables = {name: dict(list(table.items())[-_MOST_ENTRIES:]) for name, table in asdict(progress).items()}
    return json.dumps({"format": FORMAT, "version": VERSION, **tables}, indent=2).encode() + b"\n"


def read_progress(content: bytes) -> Progress:
    try:
        stored: Any = json.loads(content)
    except ValueError as error:
        raise UsageError("Its file is not JSON.") from error
    if not isinstance(stored, dict) or (stored.get("format"), stored.get("version")) != (FORMAT, VERSION):
        raise UsageError(f"Its file is not version {VERSION} of {FORMAT}, and may be from a later Sporescope.")
    for name, kind in _ENTRY_TYPES.items():
        if not isinstance(stored.get(name), dict) or any(type(entry) is not kind for entry in stored[name].values()):
            raise UsageError(f'"{name}" in its file is damaged.')
    return Progress(**{name: stored[name] for name in _ENTRY_TYPES})


class KeptProgress:
    """The file is read before each use, since another tab may have written it.

    A file that cannot be read is left as it is, and the progress then lasts as long as the workspace.
    """

    def __init__(self, files: KeptFiles | None, notify: Callable[[str], None]) -> None:
        self._files = files
        self._notify = notify
        self._progress = Progress()

    def read(self) -> Progress:
        try:
            if self._files and (path := self._files.find(FORMAT)):
                self._progress = read_progress(path.read_bytes())
        except (OSError, UsageError) as error:
            self._give_up(f"Your earlier progress cannot be read. {getattr(error, 'strerror', error)}")
        return self._progress

    @contextmanager
    def changing(self) -> Iterator[Progress]:
        yield self.read()
        try:
            if self._files:
                self._files.write(FORMAT, progress_json(self._progress))
        except UsageError as error:
            self._give_up(str(error))

    def _give_up(self, reason: str) -> None:
        self._files = None
        self._notify(f"{reason.rstrip('.')}. What you do now will not outlive the server.")
