"""A comparison as rows, for the page, the terminal, JSON and CSV."""

from typing import Any

from engine.compare.compare import Comparison, NodeComparison


def comparison_rows(comparison: Comparison) -> list[dict[str, Any]]:
    return [_figures(row) for row in comparison.rows]


def _figures(row: NodeComparison) -> dict[str, Any]:
    total, own = row.total.difference, row.own and row.own.difference
    return {
        "node": row.name,
        "type": row.kind,
        "status": row.status,
        "largest_error": total and total.largest,
        "own_error": own and own.largest,
        "cosine": total and total.cosine,
        "mean_bias_percent": total and total.mean_bias,
        "note": "" if total and not total.nonfinite else str(row.total),
    }


def unmatched_groups(comparison: Comparison) -> dict[str, list[str]]:
    """The names that could not be compared, by the reason."""
    groups: dict[str, list[str]] = {}
    for name, reason, _ in comparison.unmatched:
        groups.setdefault(reason, []).append(name)
    return groups


def comparison_csv(comparison: Comparison) -> bytes:
    from engine.files.export import csv_bytes

    rows = comparison_rows(comparison)
    return csv_bytes(list(rows[0]) if rows else [], (list(row.values()) for row in rows))
