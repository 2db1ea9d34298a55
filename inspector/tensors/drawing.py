"""Turns a card into what the canvas draws: panels of cells, their marks, and every word around them."""

import itertools
import math
from typing import Any

import numpy as np

from engine.analysis.statistics import Statistics, summarize
from inspector.tensors.card import Card
from inspector.tensors.colours import colour_scale, identity_scale
from inspector.tensors.histogram import bin_labels, number_text, wants_log_counts
from inspector.tensors.views import MOST_NUMBERS, VIEW_NAMES, Choice, Selection, select, suitable_views

CardData = dict[str, Any]

MARKS = {"lit": 1, "picked": 2, "window": 4, "hatched": 8, "absent": 16, "nonfinite": 32}
TOP_CLASSES = 5


def draw(card: Card, choice: Choice) -> CardData:
    """JSON values, and under "buffers" flat arrays in (panel, row, column) order."""
    drawing: CardData = {"title": card.title, "subtitle": card.subtitle, "before": card.before, "buffers": {}}
    if card.message is not None:
        return drawing | {"view": "message", "message": card.message}
    statistics = card.statistics
    selection = select(card, choice)
    views = suitable_views(card)
    drawing |= {
        "view": selection.view,
        "views": [[view, name] for view, name in VIEW_NAMES.items() if view in views],
        "statistics": _figures(statistics),
        "shape": card.shape,
        "focus": card.focus,
        "chosen": choice.view is not None,
    }
    if selection.view != "histogram":
        return drawing | _cells(card, selection, statistics)
    if not statistics.counts:
        return drawing | {"message": "No finite values."}
    logarithmic = wants_log_counts(statistics)
    heights = np.log1p(statistics.counts) if logarithmic else np.array(statistics.counts)
    return drawing | {
        "heights": (heights / heights.max()).tolist(),
        "tips": [f"{label}: {count:,}" for label, count in zip(bin_labels(statistics), statistics.counts)],
        "ends": [number_text(statistics.minimum or 0), number_text(statistics.maximum or 0)],
        "note": f"Tallest bar: {max(statistics.counts):,}" + (", log scale" if logarithmic else ""),
    }


def _cells(card: Card, selection: Selection, statistics: Statistics) -> CardData:
    values = selection.take(card.values)
    marks = _marks(card, selection, statistics)
    # The browser has no arrays of booleans or half floats. Both widen exactly.
    sent = {"bool": "uint8", "float16": "float32"}.get(values.dtype.name, values.dtype.name)
    buffers = {"values": values.astype(sent, copy=False)}
    if marks.any():
        buffers["marks"] = marks
    if selection.view == "slice":  # Coloured by its own range, or small values would all look alike.
        statistics = summarize(values)
    scale = colour_scale(card, statistics, selection.view)
    drawing: CardData = {
        "buffers": buffers,
        "size": values.shape,
        "spans": [[span.start, span.step, len(span)] for span in selection.spans],
        "rows": selection.rows,
        "columns": selection.columns,
        "names": card.names,
        "boolean": values.dtype == bool,
        "dims": card.lit is not None,
        "scale": scale,
        "wraps": [card.across] if card.across and selection.view == "grid" else _wraps(selection),
        "steppers": _steppers(card, selection),
        "note": _note(card, selection),
    }
    if card.tint is not None:
        buffers["tints"] = selection.take(card.tint).astype(np.int32)
        drawing["tintScale"] = identity_scale(card.tint_count or int(card.tint.max()) + 1)
    elif selection.view in ("mosaic", "slice"):
        below = "≤" if scale["low"] > (statistics.minimum or 0) else ""
        above = "≥" if scale["high"] < (statistics.maximum or 0) else ""
        drawing["legend"] = [below + number_text(scale["low"]), above + number_text(scale["high"])]
    if selection.view in ("grid", "slice") and values.size <= MOST_NUMBERS:
        absent = (marks & MARKS["absent"]).ravel().tolist()
        largest = max(abs(statistics.minimum or 0), abs(statistics.maximum or 0))
        texts = (_cell_text(value, largest) for value in values.ravel().tolist())
        drawing["texts"] = ["" if gone else text for text, gone in zip(texts, absent)]
    if selection.view == "grid":
        drawing["panelLabels"] = _panel_labels(card, selection)
    if selection.view == "slice":
        drawing["axisChoices"] = [[axis, card.axis_name(axis)] for axis in range(len(card.shape))]
    if selection.view == "bars":
        drawing["range"] = [float(min(statistics.minimum or 0, 0)), float(max(statistics.maximum or 0, 0))]
        drawing["top"] = _top_classes(card)
    return drawing


def _marks(card: Card, selection: Selection, statistics: Statistics) -> np.ndarray:
    absent = ~selection.within([range(size) for size in card.shape])
    masks = {"absent": absent, "hatched": absent & selection.within(card.padded)}
    if card.filler is not None:
        masks["hatched"] |= selection.take(card.filler).astype(bool) & ~absent
    if card.lit is not None:
        masks["lit"] = selection.marked(card.lit, card.lit_origin)
    if card.picked is not None:
        masks["picked"] = selection.touching([range(index, index + 1) for index in card.picked])
    if card.window is not None:
        masks["window"] = selection.touching([range(start, int(start) + int(size)) for start, size in card.window])
    if statistics.nans or statistics.infinities:  # A lone NaN must not vanish from a reduced view.
        masks["nonfinite"] = selection.marked(~np.isfinite(card.values), [0] * len(card.shape))
    marks = np.zeros(absent.shape, np.uint8)
    for name, mask in masks.items():
        marks |= mask * np.uint8(MARKS[name])
    return marks


def _cell_text(value: float, largest: float) -> str:
    """A cell's number, rounded to about a hundredth of the largest. Only an exact zero reads "0"."""
    if isinstance(value, bool):
        return "T" if value else "F"
    if 0 < abs(value) < 1:
        return f"{value:.2f}" if largest >= 0.5 and round(value, 1) != value else number_text(value, 2)
    return number_text(value)


def _figures(statistics: Statistics) -> list[list[tuple[str, str, str]]]:
    """(name, value, style) for each figure under a card, in groups that stay on one line."""
    spread = {"min": statistics.minimum, "max": statistics.maximum, "mean": statistics.mean, "σ": statistics.deviation}
    figures = [(name, number_text(value), "") for name, value in spread.items() if value is not None]
    faults = [("NaN", statistics.nans, "nan"), ("∞", statistics.infinities, "infinity")]
    counts = [(name, f"{count:,}", style if count else "none") for name, count, style in faults]
    return [group for group in (figures[:2], figures[2:], counts) if group]


def _panel_labels(card: Card, selection: Selection) -> list[str]:
    axes = [axis for axis in selection.panel_axes if len(selection.spans[axis]) > 1]
    if not axes:
        return []
    labels = []
    for indices in itertools.product(*(selection.spans[axis] for axis in axes)):
        index_of = dict(zip(axes, indices))
        if card.names:
            labels.append(" ".join(f"{card.names[axis]}={index}" for axis, index in index_of.items()))
        else:
            parts = (":" if axis in selection.plane else str(index_of.get(axis, 0)) for axis in range(len(card.shape)))
            labels.append(f"[{','.join(parts)}]")
    return labels


def _wraps(selection: Selection) -> list[int]:
    """The numbers of panels per line that keep an axis's panels in line with each other."""
    counts = [len(selection.spans[axis]) for axis in selection.panel_axes if len(selection.spans[axis]) > 1]
    if not counts or selection.view == "picture":
        return [1]
    if len(counts) > 1:
        return list(range(counts[-1], math.prod(counts) + 1, counts[-1]))
    return sorted({math.ceil(counts[0] / lines) for lines in range(1, counts[0] + 1)})


def _steppers(card: Card, selection: Selection) -> list[CardData]:
    """A control for each axis that is only partly shown."""
    steppers = []
    for axis in selection.panel_axes:
        span, extent = selection.spans[axis], card.extent[axis]
        if len(span) < len(extent):
            limits = {"min": extent.start, "max": extent.stop - len(span), "count": len(span)}
            steppers.append({"axis": axis, "name": card.axis_name(axis), "value": span.start, **limits})
    return steppers


def _note(card: Card, selection: Selection) -> str:
    """Says what the view leaves out."""
    steps = [selection.spans[axis].step for axis in selection.plane]
    notes = [f"Reduced: 1 cell in {'×'.join(map(str, steps))}"] if max(steps, default=1) > 1 else []
    for axis in selection.panel_axes:
        span = selection.spans[axis]
        if 1 < len(span) < len(card.extent[axis]):
            notes.append(f"{card.axis_name(axis)} {span.start}–{span[-1]} of {card.shape[axis]}")
    return ", ".join(notes)


def _top_classes(card: Card) -> list[CardData]:
    scores = card.values.ravel()
    if card.labels is None or len(card.labels) != scores.size or card.statistics.nans:
        return []
    best = np.argsort(-scores.astype(np.float64), kind="stable")[:TOP_CLASSES].tolist()
    return [{"index": i, "label": str(card.labels[i]), "text": number_text(scores[i].item())} for i in best]
