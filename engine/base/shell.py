"""Quotes commands so that they can be pasted into a POSIX shell, cmd.exe and PowerShell alike."""

import os
import re
import shlex
from collections.abc import Iterable

# PowerShell splits a bare word that has one dash in front and a dot or a colon inside.
_BARE = re.compile(r"-[A-Za-z]|(--)?[\w./][\w./:=+,-]*(?<!,)", re.ASCII)
# One of the three shells reads each of these even between double quotes.
_SPECIAL = re.compile(r'["$`\\%!“”„]')


def is_portable(word: str) -> bool:
    """Whether every shell can be given this word in the same way."""
    return word.isprintable() and not _SPECIAL.search(word)


def quote(word: str) -> str:
    """A word that is not portable, such as a Windows path, is quoted for this system's shells."""
    if _BARE.fullmatch(word):
        return word
    if is_portable(word):
        return f'"{word}"'
    return quote_for_windows(word) if os.name == "nt" else shlex.quote(word)


def quote_for_windows(word: str) -> str:
    """Quotes are doubled, since cmd.exe knows no \\". So are backslashes before one, which the C runtime halves."""
    escaped = re.sub(r'(\\+)("|\Z)', r"\1\1\2", word).replace('"', '""')
    return f'"{escaped}"'


def command_line(words: Iterable[str]) -> str:
    return " ".join(map(quote, words))
