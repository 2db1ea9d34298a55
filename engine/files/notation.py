"""Numbers and bracketed lists, as people type them and programs print them."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.base.limits import RANK

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_LOOKALIKES = str.maketrans(
    "−–‐‑、【】×✕“”‘’\u00a0\u2009\u202f\u3000", "----,[]xx\"\"''    ", "\u200b\u200e\u200f\ufeff\x1a"
)
_ASCII = _FULL_WIDTH | _LOOKALIKES | {ord("…"): "..."}
_BRACKET = re.compile(r"([\[\](){}])")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_FLAGS = {"true": True, "false": False}


def plain(text: str) -> str:
    """With ASCII in place of what an input method or a word processor has put."""
    return text.translate(_ASCII).strip()


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ('""', "''", "``", "“”", "‘’") else text


def shown(text: str) -> str:
    """Short enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


def nested_words(text: str) -> list[Any]:
    """Lists of words as the brackets group them, with commas or white space between. Outer brackets are optional."""
    if re.search(r"(?:^|[\[({,])\s*,", text):
        raise UsageError(f"{shown(text)} has a comma with no value before it.")
    lists: list[list[Any]] = [[]]
    closers: list[str] = []
    for piece in _BRACKET.split(text):
        if piece in _CLOSERS:
            closers.append(_CLOSERS[piece])
            lists.append([])
            lists[-2].append(lists[-1])
            if len(closers) > RANK:
                raise UsageError(f"{shown(text)} has lists more than {RANK} deep, which is the limit.")
        elif piece not in _CLOSERS.values():
            lists[-1] += piece.replace(",", " ").split()
        elif not closers or closers.pop() != piece:
            raise UsageError(f"{shown(text)} has a {piece} that closes nothing.")
        else:
            lists.pop()
    if closers:
        raise UsageError(f"{shown(text)} lacks a closing {closers[-1]}, so it may have been cut short.")
    whole = lists[0]
    return whole[0] if len(whole) == 1 and isinstance(whole[0], list) else whole


def number(word: str) -> bool | int | float:
    if word.lower() in _FLAGS:
        return _FLAGS[word.lower()]
    try:
        return int(word) if word.lstrip("+-").isdecimal() else float(word)
    except ValueError:
        if "..." in word:
            cause = "The values were shortened with ... when they were printed: save them with numpy.save instead."
        elif re.fullmatch(r"[-+]?[\d.]+,[\d.,eE+-]+", word):
            cause = f"{shown(word)} is not a number: write decimals with a point, and thousands with no separator."
        else:
            cause = f"{shown(word)} is not a number." if word else "A value is missing between two separators."
        raise UsageError(cause) from None


def numbers(words: Sequence[str]) -> np.ndarray:
    """A flat array: int64 where every word is whole, so that large ones stay exact, and otherwise float64."""
    for kind in (int, float):
        try:
            return np.fromiter(map(kind, words), np.dtype(kind), len(words))
        except (ValueError, OverflowError):
            continue
    flags = {word: str(int(_FLAGS[word.lower()])) for word in set(words) if word.lower() in _FLAGS}
    for word in words:
        number(word)  # names the first that is no number
    return numbers([flags.get(word, word) for word in words])
