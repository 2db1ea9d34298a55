"""A tensor's values as text: nested lists, what numpy or PyTorch prints, or rows from a spreadsheet."""

import math
import re
from typing import Any

import numpy as np

from engine.base.errors import UsageError
from engine.files import limits
from engine.files.notation import nested_words, number, numbers, plain, shown, unquoted
from engine.ir.graph import Shape, fits

_SCALAR_REPR = re.compile(r"\bnp\.(?:float|u?int)\d+\(([^()]*)\)")
_KEYWORD = re.compile(
    r"\b(?:shape|dtype|device|grad_fn|requires_grad)=(?:\([^()]*\)|\[[^\[\]]*\]|<[^<>]*>|[^,)\s]*),?|\bvalue="
)
_CALL = re.compile(r"(?:\w+\.)?(?:array|tensor)\((.*)\)", re.IGNORECASE | re.DOTALL)
_WHOLE_OR_COMMA = re.compile(r"[-+]?\d+(?:,\d+(?:[eE][-+]?\d+)?)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A spreadsheet's errors are here so that a row of them is refused, and not skipped as a title.
_VALUE = re.compile(r"[-+]?(?:\.?\d[\d.,e+-]*|nan|inf|infinity|true|false|n/?a|#[a-z/0]+[!?]?)", re.IGNORECASE)


def parse_tensor(text: str, wanted: Shape = ()) -> np.ndarray:
    """Bracketed values keep their shape. Bare rows come flat, unless they are a table and `wanted` is one too."""
    limits.require_within("The text", len(text), limits.VALUES_BYTES)
    text = plain(re.sub(r"(?m)^(?:# |```).*", "", text.replace("\r\n", "\n").replace("\r", "\n")))
    if call := _CALL.fullmatch(text):
        text = _KEYWORD.sub("", call[1]).strip(", \n")
    if text.startswith(("[", "(", "{")):
        return _bracketed(_SCALAR_REPR.sub(r"\1", text))
    rows = _rows(text, wanted)
    if not rows:
        raise UsageError("There are no numbers in the text.")
    array = numbers([cell for row in rows for cell in row])
    table, sizes = (len(rows), len(rows[0])), tuple(size for size in wanted if size != 1)
    if len(sizes) != 2 or min(table) == 1 or (array.size != math.prod(table) and -1 not in sizes):
        return array
    if array.size == math.prod(table) and fits(table, sizes):
        return array.reshape(table)
    cause = "it may be transposed" if fits(table[::-1], sizes) else "a row or a column may be missing, or be a heading"
    raise UsageError(f"The text has {table[0]} rows of up to {table[1]} values, which is not {list(wanted)}: {cause}.")


def _ambiguous(cell: str) -> UsageError:
    return UsageError(
        f"The comma in {shown(cell)} could be a decimal comma or a separator: "
        "write decimals with a point, and put the same separator between all values."
    )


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


def _rows(text: str, wanted: Shape) -> list[list[str]]:
    lines = [line for line in text.split("\n") if line.strip(' \t,;|"')]
    # Titles and column names are lines at the top in which nothing is a value.
    first = next((n for n, line in enumerate(lines) if _has_values(line)), 0)
    lines = lines[first:]
    body = "\n".join(lines)
    separator = next((mark for mark in "\t;|" if mark in body), "")
    if not separator and re.search(r'"[^",]*,[^"]*"', body) and body.count('"') > 1:
        separator = ","
    if not lines:
        return []
    if not separator:
        return _loose_rows(lines, wanted)
    if separator == ";" and len(lines) == 1 and (pair := re.search(r"\d{1,20},\d+", body)):
        raise _ambiguous(pair[0])
    rows = _table(lines, separator)
    commas = [cell for row in rows for cell in row if "," in cell]
    for cell in commas:
        if not _WHOLE_OR_COMMA.fullmatch(cell):
            number(cell)  # refuses it by name
    if commas and "." not in body:
        if all(map(_THOUSANDS.fullmatch, commas)):
            raise _ambiguous(commas[0])
        return [[cell.replace(",", ".") for cell in row] for row in rows]
    return rows


def _has_values(line: str) -> bool:
    cells = [cell.split() for cell in re.split(r"[\t,;|]", line.replace('"', ""))]
    return any(words and _VALUE.fullmatch(words[0]) for words in cells)


def _trimmed(lines: list[str], separator: str) -> list[str]:
    """Without the columns on the left that are empty throughout, and the empty cells at the end of each row."""
    margin = min(len(line) - len(line.lstrip(separator)) for line in lines)
    return [line[margin:].rstrip(separator + " ") for line in lines]


def _table(lines: list[str], separator: str) -> list[list[str]]:
    import csv

    try:
        reader = csv.reader(_trimmed(lines, separator), delimiter=separator, skipinitialspace=True)
        rows = [[unquoted(cell) for cell in row] for row in reader]
    except csv.Error as error:
        raise UsageError(f"The rows cannot be read, most likely for a stray quote: {error}.") from error
    return _even(rows)


def _loose_rows(lines: list[str], wanted: Shape) -> list[list[str]]:
    """Rows whose values have commas or spaces between them."""
    pairs = [line.strip() for line in lines if "," in line]
    if pairs and all(_WHOLE_OR_COMMA.fullmatch(word) for line in lines for word in line.replace(", ", " ").split()):
        pair = re.search(r"\d{1,20},\d+", pairs[0])
        one_to_a_line = all(len(line.split()) == 1 for line in lines)
        settled = wanted[-1:] == (2,) or (wanted and math.prod(wanted) == 2 * len(lines) and min(wanted) > 0)
        if pair and not (one_to_a_line and settled and len(pairs) == len(lines)):
            raise _ambiguous(pair[0])
    return _even([nested_words(line.replace('"', "")) for line in _trimmed(lines, ",")])


def _even(rows: list[list[Any]]) -> list[list[str]]:
    """Only the last row may be short, as it is where a long list is wrapped."""
    for place, row in enumerate(rows):
        if not all(isinstance(cell, str) for cell in row):
            raise UsageError(f"Row {place + 1} has brackets, but the text does not start with one.")
        if len(row) > len(rows[0]) or (len(row) < len(rows[0]) and place < len(rows) - 1):
            raise UsageError(f"Row {place + 1} has {len(row)} value(s), but the first has {len(rows[0])}.")
    return rows
