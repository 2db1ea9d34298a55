"""Numbers, bracketed lists and rows, as people type them and programs print them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.base.limits import RANK

_LEFT_BY_NFKC = str.maketrans("−–‐、【】×“”‘’", "---,[]x\"\"''", "\u200b\u200e\u200f\ufeff\x1a")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_FLAGS = {"true": True, "false": False}


def plain(text: str) -> str:
    """With ASCII in place of what an input method or a word processor has put. 10² must not become 102."""
    return unicodedata.normalize("NFKC", re.sub("[¹²³⁰-⁹]+", r"^\g<0>", text)).translate(_LEFT_BY_NFKC).strip()


def unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ('""', "''", "``", "“”", "‘’") else text


def shown(text: str) -> str:
    """Short enough for a message."""
    return repr(text if len(text) <= 40 else text[:40] + "…")


def content_lines(text: str) -> list[str]:
    """Without comments, code fences, Excel's `sep=` line and empty rows."""
    return [
        line for line in text.splitlines() if line.strip().strip(' \t,;|"') and not re.match("# |// |```|sep=", line)
    ]


def table_rows(lines: Sequence[str]) -> tuple[list[list[str]], str]:
    """The cells, less the empty ones at the edges, and their separator: the one that the most lines have."""
    import csv

    separator = max("\t;|,", key=lambda mark: sum(mark in line for line in lines))
    margin = min((len(line) - len(line.lstrip(separator)) for line in lines), default=0)
    trimmed = (line[margin:].rstrip(separator + " ") + " " for line in lines)
    try:
        rows = list(csv.reader(trimmed, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise UsageError(f"The rows cannot be read, most likely for a stray quote: {error}.") from error
    return [[cell.strip() for cell in row] for row in rows if row], separator


def nested_words(text: str) -> list[Any]:
    """Lists of words as the brackets group them, with commas or white space between. Outer brackets are optional."""
    if re.search(r"(?:^|[\[({,])\s*,", text):
        raise UsageError(f"{shown(text)} has a comma with no value before it.")
    lists: list[list[Any]] = [[]]
    closers: list[str] = []
    for piece in re.split(r"([\[\](){}])", text):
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
        elif re.fullmatch(r"[-+]?[\d. ]+,[\d.,eE+-]+", word):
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
    return numbers([str(int(value)) if isinstance(value := number(word), bool) else word for word in words])
