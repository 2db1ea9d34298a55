"""One row per node, for the page's table, its colouring of the graph and the CSV file."""

from typing import Any

from engine.analysis.costs import Costs
from engine.base.limits import in_units
from engine.inference.report import Report
from inspector.wording import dtype_of, duration, rounded, sizes

COST_TITLES = {
    "parameters": "parameters",
    "multiply_adds": "multiply-adds",
    "activation_bytes": "activation bytes",
    "live_bytes": "live bytes",
    "seconds": "seconds",
}


def cost_words(field: str, value: float) -> str:
    if field == "seconds":
        return duration(value)
    return in_units(value) if field.endswith("bytes") else rounded(value)


def node_rows(report: Report, found: Costs) -> dict[str, list[Any]]:
    """By column."""
    nodes = report.nodes
    return {
        "index": list(nodes),
        "node": [resolved.node.name for resolved in nodes.values()],
        "type": [resolved.node.kind for resolved in nodes.values()],
        "shape": [", ".join(sizes(y.dims) for y in resolved.outputs) for resolved in nodes.values()],
        **{title: [getattr(found.nodes[index], field) for index in nodes] for field, title in COST_TITLES.items()},
        "dtype": [", ".join(map(dtype_of, resolved.outputs)) for resolved in nodes.values()],
        "state": [resolved.status for resolved in nodes.values()],
    }


def total_words(found: Costs, field: str) -> str:
    """With ≥ if the cost of some nodes is not known."""
    value = getattr(found.total, field)
    return "?" if value is None else f"{'≥ ' if field in found.partial else ''}{cost_words(field, value)}"


def totals(found: Costs) -> str:
    nouns = {
        "parameters": "parameters",
        "multiply_adds": "multiply-adds",
        "activation_bytes": "of activations",
        "live_bytes": "at the peak",
        "seconds": "measured",
    }
    known = [field for field in nouns if getattr(found.total, field) is not None]
    return " · ".join(f"{total_words(found, field)} {nouns[field]}" for field in known)
