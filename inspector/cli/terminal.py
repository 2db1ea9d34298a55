"""Prints as a compiler does. Colour only ever repeats what the words and marks say."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from engine.base.errors import Diagnostic, ModelError, some_of

if TYPE_CHECKING:
    from engine.repair.fix import Fix

_STYLES = {"error": "1;31", "warning": "1;33", "info": "1;36", "fine": "1;36", "strong": "1", "faint": "2"}
# A name from a model must not move the cursor, forge a line or turn the text round.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_PLAIN = str.maketrans({"×": "x", "→": "->", "…": "...", "≥": ">=", "·": "-", "–": "-"})

Piece = str | tuple[str, str]  # text, or a style and text


def safe(text: Any) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def shows_colour(stream: TextIO) -> bool:
    if not stream.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    if sys.platform == "win32":  # its older consoles print the codes as text until they are told otherwise
        from colorama import just_fix_windows_console

        just_fix_windows_console()
    return True


class Terminal:
    def __init__(self, stream: TextIO, colour: str) -> None:
        self._stream = stream
        self._coloured = colour == "always" or (colour == "auto" and shows_colour(stream))
        self._marks = {} if (stream.encoding or "utf").lower().startswith("utf") else _PLAIN

    def line(self, *pieces: Piece) -> None:
        parts = []
        for style, text in (piece if isinstance(piece, tuple) else ("", piece) for piece in pieces):
            text = safe(text).translate(self._marks)
            parts.append(f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if style and self._coloured else text)
        self._stream.write("".join(parts).rstrip() + "\n")

    def table(self, rows: Iterable[Sequence[Piece]], indent: int = 2, right_from: int = 99) -> None:
        """Columns from `right_from` on are set flush right."""
        cells = [[cell if isinstance(cell, tuple) else ("", cell) for cell in row] for row in rows]
        widths: dict[int, int] = {}
        for row in cells:
            for column, (_, text) in enumerate(row):
                widths[column] = min(max(widths.get(column, 0), width(safe(text))), 60)
        for row in cells:
            pieces: list[Piece] = [" " * indent]
            for column, cell in enumerate(row):
                gap = " " * (widths[column] - width(safe(cell[1])))
                pieces += [gap, cell, "  "] if column >= right_from else [cell, gap, "  "]
            self.line(*pieces)

    def diagnostic(self, found: Diagnostic) -> None:
        self.line(
            (found.severity, f"{found.severity}[{found.rule}]"),
            ": ",
            ("strong" if found.severity == "error" else "", found.message),
        )

    def group(self, group: Sequence[Diagnostic]) -> None:
        """The first of several diagnostics that say the same, and the nodes of the others."""
        self.diagnostic(group[0])
        if group[1:]:
            from inspector.wording import others  # which imports numpy, and so has to wait for `share_cores`

            names = some_of([found.node or "" for found in group[1:]])
            self.line(f"  {others(group)}: {names}")

    def note(self, sentence: str, indent: int = 0) -> None:
        self.line(" " * indent, ("info", "note"), f": {sentence}")

    def doubts(self, doubts: Iterable[str], indent: int = 2) -> None:
        for doubt in doubts:
            self.line(" " * indent, ("warning", "doubt"), f": {doubt}")

    def fix(self, label: str, fix: "Fix") -> None:
        self.line(("fine", label), f": {fix.description}")
        self.line(("faint", f"  because {'; '.join(fix.evidence)}"))
        self.doubts(fix.doubts)

    def failure(self, error: Exception) -> None:
        if isinstance(error, ModelError):
            for found in error.diagnostics:
                self.diagnostic(found)
        else:
            self.line(("error", "error"), f": {error}")
