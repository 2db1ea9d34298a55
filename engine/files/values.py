"""A tensor's values as text: nested lists, what numpy or PyTorch prints, or rows from a spreadsheet."""

import math
import re
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.fitting import solved_shape, without_ones
from engine.files.notation import content_lines, nested_words, numbers, plain, shown, table_rows
from engine.ir.graph import Shape, fits

_CALL = re.compile(r"(?:\w+\.)?(?:array|tensor)\((.*)\)", re.IGNORECASE | re.DOTALL)
_KEYWORD = re.compile(
    r"\b(?:shape|dtype|device|grad_fn|requires_grad)=(?:\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>|[^,)\s]*),?|\bvalue="
)
# A spreadsheet's errors count as values, so that a row of them is refused and not skipped as a title.
_VALUE = re.compile(r'(?i)(?:^|[\t,;|])[ "]*[-+]?(?:\.?\d[\d.,e+-]*|nan|inf\w*|true|false|n/?a|#\S+)(?![^\s,;|"])')
_COMMA_PAIR = r"[-+]?\d{1,20},\d+(?:[eE][-+]?\d+)?"


def parse_tensor(text: str, wanted: Shape = (), done: list[str] | None = None, is_csv: bool = False) -> np.ndarray:
    """Bracketed values keep their shape, and rows come flat unless `wanted` is a table. Notes are added to `done`."""
    limits.require_within("The text", len(text), limits.VALUES_BYTES)
    lines = content_lines(plain(f"[{text}]")[1:-1])  # the brackets keep a leading tab, which is an empty cell
    text = "\n".join(lines).strip()
    if call := _CALL.fullmatch(text):
        text = _KEYWORD.sub("", call[1]).strip(", \n")
    if text.startswith(("[", "(", "{")):
        return _bracketed(re.sub(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)", r"\1", text.replace('"', "")))
    rows = _without_pandas_labels(lines, wanted, [] if done is None else done, is_csv)
    for place, row in enumerate(rows):  # only the last may be short, as it is where a long list is wrapped
        if len(row) > len(rows[0]) or (len(row) < len(rows[0]) and place < len(rows) - 1):
            raise UsageError(f"Row {place + 1} has {len(row)} value(s), but the first has {len(rows[0])}.")
    array = numbers([cell for row in rows for cell in row])
    table = (len(rows), len(rows[0]))
    sizes = without_ones(wanted)
    if len(sizes) != 2 or min(table) == 1 or (array.size != math.prod(table) and -1 not in sizes):
        return array
    if array.size == math.prod(table) and fits(table, sizes):
        return array.reshape(table)
    cause = "it may be transposed" if fits(table[::-1], sizes) else "a row or a column may be missing, or be a heading"
    raise UsageError(f"The text has {table[0]} rows of up to {table[1]} values, which is not {list(wanted)}: {cause}.")


def _ambiguous(cell: str) -> UsageError:
    advice = "write decimals with a point, and put the same separator between all values"
    return UsageError(f"The comma in {shown(cell)} could be a decimal comma or a separator: {advice}.")


def _bracketed(text: str) -> np.ndarray:
    if "." not in text and (pairs := re.search(r"[\[({]\s*(-?\d+,\d+)(?:[,;]?\s+-?\d+,\d+)+\s*[\])}]", text)):
        raise _ambiguous(pairs[1])
    level: list[Any] = [nested_words(text)]
    shape = []
    while level and all(isinstance(item, list) for item in level):
        lengths = sorted({len(item) for item in level})
        shape.append(lengths[0])
        level = [inner for item in level for inner in item]
        if len(lengths) > 1 and "..." not in text:
            raise UsageError(f"The lists on axis {len(shape) - 1} have from {lengths[0]} to {lengths[-1]} entries.")
    array = numbers([item for item in level if isinstance(item, str)])
    if array.size != math.prod(shape) or array.size != len(level):
        raise UsageError(f"Numbers and lists stand side by side on axis {len(shape) - 1}: a bracket may be missing.")
    return array.reshape(shape)


def _without_pandas_labels(lines: list[str], wanted: Shape, done: list[str], is_csv: bool) -> list[list[str]]:
    """The rows below any titles. pandas heads its index with an empty cell, and unnamed columns with 0, 1, 2, …"""
    first = next((place for place, line in enumerate(lines) if _VALUE.search(line)), None)
    if first is None:
        raise UsageError("There are no numbers in the text.")
    rows = _rows(lines[first:], wanted)
    numbered = [cell for cell in rows[0] if cell] == [str(n) for n in range(len(rows[0]) - (rows[0][0] == ""))]
    below = rows[1:] if numbered and not rows[0][0] else rows
    if re.match(r'(?:"")?[\t,;]', lines[max(first - 1, 0)]) and [r[0] for r in below] == list(
        map(str, range(len(below)))
    ):
        done.append("pandas' header and index are left out")
        return [row[1:] for row in below if row[1:]] or [[""]]
    count = sum(map(len, rows[1:]))
    if first or not numbered or not (is_csv or "," in lines[0]) or not count or solved_shape(count, wanted) is None:
        return rows
    floats_below = len(rows[0]) > 1 and all("." in cell for row in rows[1:] for cell in row)
    if solved_shape(count + len(rows[0]), wanted) is not None and not floats_below:
        raise UsageError(f"The row {shown(lines[0])} could be pandas' header: remove it, or start it with 0.0.")
    done.append(f"the header {shown(lines[0])} is left out")
    return rows[1:]


def _rows(lines: list[str], wanted: Shape) -> list[list[str]]:
    body = "\n".join(line.strip() for line in lines)
    if not re.search(r'[\t;|,"]', body):
        return [line.split() for line in lines]
    pair = re.search(_COMMA_PAIR, body) if "." not in body else None
    if pair and all(re.fullmatch(rf"{_COMMA_PAIR},?|[-+]?\d+", word) for word in re.split(r"[ \n]+", body)):
        two_columns = wanted[-1:] == (2,) or (math.prod(wanted) == 2 * len(lines) and min(wanted) > 0)
        if not (two_columns and all(re.fullmatch(_COMMA_PAIR, line.strip()) for line in lines)):
            raise _ambiguous(pair[0])
    rows, separator = table_rows(lines)
    if not pair or not (commas := [cell for row in rows for cell in row if re.fullmatch(_COMMA_PAIR, cell)]):
        return rows
    if (separator == ";" and len(rows) == 1) or all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", c) for c in commas):
        raise _ambiguous(commas[0])
    return [[cell.replace(",", ".") for cell in row] for row in rows]
