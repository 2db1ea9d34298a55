"""Keeps each browser tab's workspace on the server, so that a reload finds it again.

The key is a secret in a cookie together with a tab number in the address. So a copied link gives nothing away.
"""

import re
import secrets
import threading
from typing import NamedTuple

from cachetools import TTLCache

from inspector.state.kept_files import KeptFiles
from inspector.state.workspace import Workspace

COOKIE = "sporescope"
_KEPT_SECONDS, _MOST_WORKSPACES = 24 * 3600, 500


class Visitor(NamedTuple):
    secret: str
    tab: str

    @classmethod
    def of(cls, cookie: object, tab: object) -> "Visitor":
        """What the browser did not bring is made up anew."""
        return cls(_token(cookie, 16), _token(tab, 3))

    @property
    def cookie(self) -> str:
        return f"{COOKIE}={self.secret}; path=/; max-age={30 * _KEPT_SECONDS}; samesite=strict"


def _token(given: object, size: int) -> str:
    valid = isinstance(given, str) and re.fullmatch(f"[0-9a-f]{{{2 * size}}}", given)
    return str(given) if valid else secrets.token_hex(size)


class Workspaces:
    def __init__(self) -> None:
        self._kept: TTLCache[Visitor, Workspace] = TTLCache(_MOST_WORKSPACES, _KEPT_SECONDS)
        self._lock = threading.Lock()

    def of(self, visitor: Visitor, in_use: Workspace | None) -> Workspace:
        """A tab that is still connected keeps the one `in_use`, however long it has been idle."""
        with self._lock:
            space = in_use or self._kept.get(visitor) or Workspace(kept_files=KeptFiles(visitor.secret))
            self._kept[visitor] = space  # also starts its time anew
        return space

    def with_token(self, token: str) -> Workspace | None:
        with self._lock:
            spaces = list(self._kept.values())
        return next((space for space in spaces if secrets.compare_digest(space.token.encode(), token.encode())), None)


WORKSPACES = Workspaces()
