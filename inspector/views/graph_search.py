"""Finds nodes, inputs and outputs by name, type or shape."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from fnmatch import translate
from typing import Any, NamedTuple

from engine.inference.report import Report
from inspector.graph import Id
from inspector.state.outline import Outline
from inspector.state.places import is_output, tensor_of
from inspector.wording import sizes

_MOST_LISTED = 300
_FIELDS = ("name", "type", "shape")


class Entry(NamedTuple):
    box: int
    name: str
    type: str
    shapes: list[str]


def search(outline: Outline, report: Report, query: str) -> list[Entry]:
    """What every word of the query matches, in running order, with exact names first."""
    model, tests = outline.model, [_test(word) for word in query.lower().split()]

    def shapes(tensors: tuple[int, ...]) -> list[str]:
        specs = (report.specs[tensor] for tensor in tensors)
        return [sizes(spec.dims) for spec in specs if spec and spec.dims is not None and spec.trust != "blocked"]

    def port(box: int) -> Entry:
        kind = "output" if is_output(box) else "input"
        return Entry(box, model.tensors[tensor_of(box)].name, kind, shapes((tensor_of(box),)))

    ports = [port(box) for box in outline.home if box < 0]
    order = dict.fromkeys([*(index for part in model.subgraphs for index in part.nodes), *model.nodes.indices])
    nodes = (
        Entry(node.index, node.name, node.kind, shapes(node.outputs)) for node in map(model.nodes.__getitem__, order)
    )
    found = [entry for entry in (*nodes, *ports) if all(test(entry) for test in tests)] if tests else []
    return sorted(found, key=lambda entry: entry.name.lower() != query.strip().lower())


def _test(word: str) -> Callable[[Entry], bool]:
    """A word matches part of a name or type, or a whole shape. Unlike regular expressions, wildcards cannot hang."""
    prefix, colon, rest = word.partition(":")
    fields, word = ((prefix,), rest) if colon and prefix in _FIELDS else (_FIELDS, word)
    text = re.compile(translate(f"*{word}*".replace("[", "[[]")), re.IGNORECASE).match
    wanted = re.split("[x×,]", word.strip("[]()"))
    if len(wanted) == 1 and fields != ("shape",):
        wanted = []

    def fits(shape: str) -> bool:
        own = shape.split("×")
        return len(own) == len(wanted) and all(size in ("*", "?", found) for size, found in zip(wanted, own))

    return lambda entry: bool(
        ("name" in fields and text(entry.name))
        or ("type" in fields and text(entry.type))
        or ("shape" in fields and any(map(fits, entry.shapes)))
    )


def results(outline: Outline, box_of: Mapping[int, Id], query: str, found: list[Entry]) -> dict[str, Any]:
    """For the browser: the first matches under their modules, and how many each box stands for."""
    groups: dict[str, list[list[object]]] = {}
    for entry in found[:_MOST_LISTED]:
        name = outline.tree.short_name(entry.box, entry.name) if entry.box >= 0 else entry.name
        row: list[object] = [entry.box, name, entry.type, ", ".join(entry.shapes[:3])]
        groups.setdefault(outline.home[entry.box].path, []).append(row)
    counts = Counter(box_of[entry.box] for entry in found)
    return {"query": query, "count": len(found), "groups": list(groups.items()), "boxes": list(counts.items())}
