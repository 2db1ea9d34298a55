"""What the server knows of one tab's queue of events. The other end is frontend/outbox.js."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from inspector.state.tasks import Task


@dataclass(frozen=True)
class Event:
    number: int  # counts from 1 on each load of the page
    act: str  # as `markup.tags.encoded` wrote it
    value: Any = None
    session: str = ""  # the identity of the model that the user saw,
    revision: str = ""  # and its revision
    repeated: bool = False  # the second half of a double click
    upload: str = ""  # the token of the files that came with it,
    files: Sequence[tuple[str, int]] = ()  # their names and sizes,
    failure: str = ""  # or why they did not arrive

    @property
    def parts(self) -> tuple[Any, ...]:
        return tuple(json.loads(self.act))


@dataclass
class Inbox:
    applied: dict[str, int] = field(default_factory=dict)  # the latest number, for each load of the page
    task: Task[None] | None = None  # of the latest event
    downloads: list[tuple[str, str]] = field(default_factory=list)  # who asked, and the file's token
    crashes: list[Exception] = field(default_factory=list)
