"""A comparison's figures as rows, for frames, the terminal, JSON and CSV."""

from collections.abc import Iterable
from typing import Any

from engine.compare.references.base import Unmatched
from engine.compare.verdict import NodeComparison

NODE_COLUMNS = ("node", "type", "status", "largest_error", "own_error", "cosine", "mean_bias_percent", "note")


def node_record(row: NodeComparison) -> dict[str, Any]:
    total, own = row.total.difference, row.own and row.own.difference
    failing = next((judged for judged in (row.own, row.total) if judged and not judged.passes), "")
    figures = total and total.largest, own and own.largest, total and total.cosine, total and total.mean_bias
    return dict(zip(NODE_COLUMNS, (row.name, row.kind, row.status, *figures, str(failing))))


def by_reason(unmatched: Iterable[Unmatched]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name, reason, _ in unmatched:
        groups.setdefault(reason, []).append(name)
    return groups
