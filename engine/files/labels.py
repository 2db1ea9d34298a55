"""The names of a classifier's classes, from a file."""

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.file import File
from engine.files.notation import content_lines, table_rows, unquoted

NOT_RANKED = "The scores hold NaN, so the classes are not ranked."
_INDEX = re.compile(r"\d{1,9}(?:\.0)?")
_NUMBERED = re.compile(r"""\{?\s*["']?(\d{1,9})["']?(\s*[:：,，;=\t]|[.)]?\s)\s*(\S.*)""")
_HEADING = re.compile(r"(?i)(?:(?:display|class|label|category)[ _]?)?(?:name|label|class|category)(?:s|es)?")


class Labels(NamedTuple):
    origin: str
    names: dict[int, str]  # by class
    numbered: bool = False  # the file gives the numbers, so it may leave some out
    note: str = ""  # on what was assumed in reading it

    def for_classes(self, count: int) -> dict[int, str]:
        """The names, if they can be those of so many classes."""
        first, last = min(self.names), max(self.names)
        if (first, last, len(self.names)) == (1, count, count):
            return {number - 1: name for number, name in self.names.items()}
        if last == count - 1 or (self.numbered and last < count and len(self.names) <= last - first):
            return self.names
        cause = "a title or a background class shifts them" if abs(last + 1 - count) == 1 else "they are for another"
        named = f"{self.origin} names the classes {first:,} to {last:,}"
        raise UsageError(f"{named}, but this model's output has {count:,}: most likely {cause}.")


class Result(NamedTuple):
    number: int
    label: str | None
    score: float


def top_results(scores: np.ndarray, labels: Labels | None = None, count: int = 5) -> list[Result]:
    """The best classes of a batch's first item, or none if a score is NaN. Give quantised scores as real values."""
    row = np.squeeze(scores[0] if scores.ndim > 1 and len(scores) else scores)
    if row.ndim > 1 or not row.size or row.dtype.kind not in "fiu":
        raise UsageError(f"An output of {scores.dtype} {list(scores.shape)} is not one score per class.")
    row = row.ravel().astype(np.float64)
    names = labels.for_classes(row.size) if labels else {}
    if np.isnan(row).any():
        return []
    return [Result(n, names.get(n), float(row[n])) for n in np.argsort(-row, kind="stable")[:count].tolist()]


def read_labels(file: File) -> Labels:
    """One name to a line, with or without its number or WordNet id; a JSON list or dict; or a table."""
    text, code_page = file.decoded(limits.LABELS_BYTES)
    lines = content_lines(text.replace("\u00a0", " "))
    if file.suffix == ".json" or re.match(r'\s*(?:\[\s*["{\[]|\{\s*")', "".join(lines[:2])):
        labels = _from_json(file.name, "\n".join(lines))
    else:
        labels = (_from_table if file.suffix in (".csv", ".tsv") else _from_lines)(file.name, lines)
    if not labels.names:
        raise UsageError(f"{file.name} has no labels in it.")
    names = {number: re.sub(r"^n\d{8}[\s,:]+", "", name) for number, name in labels.names.items()}
    note = f"{file.name} is read as {code_page}: if its names look wrong, save it as UTF-8." if code_page else ""
    return labels._replace(names=names, note=note)


def _by_number(origin: str, pairs: Iterable[tuple[int, str]]) -> Labels:
    names: dict[int, str] = {}
    for number, name in pairs:
        if names.setdefault(number, name) != name:
            raise UsageError(f"{origin} names class {number} twice, as {names[number]!r:.40} and {name!r:.40}.")
    return Labels(origin, names, numbered=True)


def _from_lines(origin: str, lines: list[str]) -> Labels:
    lines = [line.strip() for line in lines if lines[0].strip() != "{" or line.strip() not in ("{", "}")]
    matches = [_NUMBERED.fullmatch(line) for line in lines]
    found = [match for match in matches if match]
    # After a bare space, a number may belong to the name, as in "1 star" or "50 km/h".
    marked = all(m[2].strip(" ") for m in found) or sorted(int(m[1]) for m in found) == list(range(len(found)))
    if found and marked and all(matches[1:]) and (matches[0] or len(found) > 1):
        ends = ",}" if lines[0].startswith("{") else ","
        return _by_number(origin, ((int(match[1]), unquoted(match[3].rstrip(ends))) for match in found))
    return Labels(origin, dict(enumerate(map(unquoted, lines))))


def _from_json(origin: str, text: str) -> Labels:
    try:
        held = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{origin} is not valid JSON ({error}).") from error
    for key in ("id2label", "labels", "names"):
        held = held[key] if isinstance(held, dict) and isinstance(held.get(key), dict | list) else held
    if isinstance(held, list) and all(isinstance(item, str | int) for item in held):
        return Labels(origin, dict(enumerate(map(str, held))))
    if isinstance(held, dict) and all(type(value) is int and value >= 0 for value in held.values()):
        return _by_number(origin, ((number, name) for name, number in held.items()))
    if isinstance(held, dict) and all(map(_INDEX.fullmatch, held)):
        names = [name[-1] if isinstance(name, list) and name else name for name in held.values()]  # Keras: [id, name]
        if all(isinstance(name, str) for name in names):
            return _by_number(origin, zip((int(float(key)) for key in held), names))
    raise UsageError(f"{origin} is neither a list of names nor a dict between class numbers and names.")


def _from_table(origin: str, lines: list[str]) -> Labels:
    rows = table_rows(lines)[0]
    if len(rows) <= 1 and not any(_INDEX.fullmatch(cell) for row in rows for cell in row):
        return Labels(origin, dict(enumerate(rows[0] if rows else ())))
    numbered = [place for place, row in enumerate(rows) if len(row) > 1 and any(map(_INDEX.fullmatch, row))]
    titled = [place for place, row in enumerate(rows[:10]) if any(map(_HEADING.fullmatch, row))]
    start = numbered[0] if 2 * len(numbered) >= len(rows) else titled[0] + 1 if titled else 0
    start += rows[start : start + 1] == [["", "0"]]  # pandas' header
    heading = rows[titled[0]] if titled and titled[0] < start else []
    rows = rows[start:]
    for row in rows:
        if len(row) != max(len(rows[0]), len(heading)):
            raise UsageError(f"{origin} has rows of different lengths, such as that of {row[0]!r:.40}.")
    columns = list(zip(*rows))
    counting = [column for column in columns if len(columns) > 1 and all(map(_INDEX.fullmatch, column))]
    worded = [column for column in columns if column not in counting and any(column)] or columns
    headed = [column for word, column in zip(heading, columns) if _HEADING.fullmatch(word) and column in worded]
    names = (headed or worded or [()])[-1]
    if counting:
        return _by_number(origin, zip((int(float(cell)) for cell in counting[0]), names))
    return Labels(origin, dict(enumerate(names)))
