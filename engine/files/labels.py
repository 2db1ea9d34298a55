"""The names of a classifier's classes, and its top results."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File
from engine.files.notation import unquoted

_NUMBERED = re.compile(r"""\{?\s*["']?(\d{1,9})["']?(\s*[:：,，;=\t]|[.)]?\s)\s*(\S.*)""")
_SYNSET = re.compile(r"^n\d{8}[\s,:]+")
_HEADING = re.compile(
    r"(?:(?:display|class|label|category)[ _]?)?(?:name|label|class|category)(?:s|es)?", re.IGNORECASE
)


class Labels(NamedTuple):
    origin: str
    names: dict[int, str]  # by class
    numbered: bool = False  # the file gives the numbers, so it may leave some out

    def for_classes(self, count: int) -> dict[int, str]:
        """The names, if they can be those of so many classes."""
        first, last = min(self.names), max(self.names)
        if (first, last, len(self.names)) == (1, count, count):
            return {number - 1: name for number, name in self.names.items()}
        if last == count - 1 or (self.numbered and last < count and len(self.names) <= last - first):
            return self.names
        cause = (
            "a title or a background class shifts them" if abs(last + 1 - count) == 1 else "they are another model's"
        )
        raise UsageError(
            f"{self.origin} names the classes {first:,} to {last:,}, but the output has {count:,}: most likely {cause}."
        )


class Result(NamedTuple):
    number: int
    label: str | None
    score: float


def top_results(scores: np.ndarray, labels: Labels | None = None, count: int = 5) -> list[Result]:
    """The best classes of the first item in a batch. Quantised scores should be given as real values."""
    row = np.squeeze(scores[0] if scores.ndim > 1 and len(scores) else scores)
    if row.ndim > 1 or not row.size or row.dtype.kind not in "fiu":
        raise UsageError(f"An output of {scores.dtype} {list(scores.shape)} is not one score per class.")
    row = row.ravel().astype(np.float64)
    names = labels.for_classes(row.size) if labels else {}
    return [Result(n, names.get(n), float(row[n])) for n in np.argsort(-row, kind="stable")[:count].tolist()]


def read_labels(file: File) -> Labels:
    """One name to a line, with or without its number or synset id; a JSON list or dict; or a table."""
    text = file.text(limits.LABELS_BYTES).replace("\u00a0", " ").strip("\ufeff\u200b\x1a \t\r\n")
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith(("# ", "```"))]
    if file.suffix == ".json" or re.match(r'\[\s*["{\[]|\{\s*"', text):
        labels = _from_json(file.name, text)
    elif file.suffix in (".csv", ".tsv"):
        labels = _from_table(file.name, lines)
    else:
        labels = _from_lines(file.name, lines)
    if not labels.names:
        raise UsageError(f"{file.name} has no labels in it.")
    return labels._replace(names={number: _SYNSET.sub("", name) for number, name in labels.names.items()})


def _by_number(origin: str, pairs: Sequence[tuple[int, str]]) -> Labels:
    names: dict[int, str] = {}
    for number, name in pairs:
        if names.setdefault(number, name) != name:
            raise UsageError(f"{origin} names class {number} twice, as {names[number]!r:.40} and {name!r:.40}.")
    return Labels(origin, names, numbered=True)


def _is_index(word: object) -> bool:
    return re.fullmatch(r"\d{1,9}", str(word)) is not None


def _from_lines(origin: str, lines: list[str]) -> Labels:
    lines = [line for line in lines if line not in ("{", "}")] if lines[:1] == ["{"] else lines
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    found = [match for match in matches if match]
    numbers = sorted(int(match[1]) for match in found)
    # After a bare space, a number may belong to the name, as in "1 star" or "50 km/h".
    marked = all(match[2].strip(" ") for match in found) or numbers == list(range(len(found)))
    if found and marked and all(matches[1:]) and (matches[0] or len(found) > 1):
        braced = lines[0].startswith("{")
        return _by_number(origin, [(int(m[1]), unquoted(m[3].rstrip(",}" if braced else ","))) for m in found])
    return Labels(origin, dict(enumerate(map(unquoted, lines))))


def _from_json(origin: str, text: str) -> Labels:
    try:
        held = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid JSON ({error}).") from error
    if isinstance(held, dict):
        held = next(
            (held[key] for key in ("id2label", "labels", "names") if isinstance(held.get(key), dict | list)), held
        )
    if isinstance(held, list) and all(isinstance(item, str | int) for item in held):
        return Labels(origin, dict(enumerate(map(str, held))))
    if isinstance(held, dict) and all(type(value) is int and value >= 0 for value in held.values()):
        return _by_number(origin, [(number, name) for name, number in held.items()])
    if isinstance(held, dict) and all(_is_index(key) and isinstance(_last(value), str) for key, value in held.items()):
        return _by_number(origin, [(int(key), _last(value)) for key, value in held.items()])
    raise UsageError(f"{origin} is neither a list of names nor a dict between class numbers and names.")


def _last(value: Any) -> Any:
    """Keras keeps [synset, name]."""
    return value[-1] if isinstance(value, list) and value else value


def _from_table(origin: str, lines: list[str]) -> Labels:
    import csv

    separator = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    try:
        cells = csv.reader((f"{line} " for line in lines), delimiter=separator, skipinitialspace=True)
        rows = [row for row in ([cell.strip() for cell in row if cell.strip()] for row in cells) if row]
    except csv.Error as error:
        raise UsageError(f"{origin} is not a valid table, most likely for a stray quote: {error}.") from error
    if len(rows) == 1 and not any(map(_is_index, rows[0])):
        return Labels(origin, dict(enumerate(rows[0])))
    numbered = [place for place, row in enumerate(rows) if len(row) > 1 and any(map(_is_index, row))]
    titled = [place for place, row in enumerate(rows[:10]) if any(map(_HEADING.fullmatch, row))]
    start = numbered[0] if 2 * len(numbered) >= len(rows) > 0 else titled[0] + 1 if titled else 0
    heading, rows = rows[start - 1] if start else [], rows[start:]
    if rows and len(heading) > len(rows[0]):
        raise UsageError(f"{origin} has {len(heading)} headings over {len(rows[0])} cell(s): a column may be empty.")
    for row in rows:
        if len(row) != len(rows[0]):
            raise UsageError(f"{origin} has {len(row)} cell(s) in the row of {row[0]!r:.40}, and {len(rows[0])} above.")
    columns = list(zip(*rows))
    counting = [column for column in columns if all(map(_is_index, column))] if len(columns) > 1 else []
    worded = [column for column in columns if column not in counting] or columns
    headed = [column for word, column in zip(heading, columns) if _HEADING.fullmatch(word) and column in worded]
    names = (headed or worded or [()])[-1]
    if counting:
        return _by_number(origin, list(zip(map(int, counting[0]), names)))
    return Labels(origin, dict(enumerate(names)))
