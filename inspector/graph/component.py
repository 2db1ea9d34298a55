"""Mounts the canvas, and sends it only what it lacks.

Every message names each part (geometry, labels, marks, trail, heat) by its digest, but carries only the parts that
changed since the last one. A browser that misses a part says so, and gets everything again.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import streamlit as st

from inspector.components import Subject, applied, mount, source, stamp
from inspector.graph.drawing import Drawing, Part
from inspector.markup.tags import Act, encoded

Mark = Literal["failed", "warning", "blocked", "deferred", "unverified", "edited", "executed", "breakpoint", "current"]


class Trail(NamedTuple):
    """The boxes and tensors to light; the rest dims."""

    boxes: Collection[int]
    tensors: Collection[int]


class Heat(NamedTuple):
    """A value per box id, coloured linearly from the least to the greatest. A missing or NaN value stays plain."""

    values: Mapping[int, float]
    title: str
    low: str
    high: str
    ends: tuple[float, ...] = ()  # values that the scale reaches even if no box has them


@dataclass
class _Channel:
    """What one browser has been told."""

    sent: dict[str, str] = field(default_factory=dict)
    serial: int = 0


def show_graph(
    drawing: Drawing,
    subject: Subject,
    on_select: Act,
    *,
    key: str = "graph",
    labels: Mapping[int, str] | None = None,
    marks: Mapping[Mark, Iterable[int]] | None = None,
    selected: int | None = None,
    edge: tuple[int, int] | None = None,
    trail: Trail | None = None,
    heat: Heat | None = None,
    height: int | str = 560,
) -> None:
    """Show a drawing, with `labels` by tensor id and the ids of the boxes that bear each mark.

    `on_select` gets the clicked `box` as its value; for an edge, the box that reads it and the `tensor`. `edge` is
    the selected one, as its tensor and its reader.
    """
    channel = st.session_state.setdefault(f"{key}-channel", _Channel())
    parts = {
        "geometry": drawing.geometry,
        "labels": Part.of([list(labels), list(labels.values())] if labels else [[], []]),
        "marks": Part.of({mark: list(ids) for mark, ids in (marks or {}).items()}),
        "trail": Part.of(trail and {"boxes": list(trail.boxes), "tensors": list(trail.tensors)}),
        "heat": Part.of(heat and _shades(heat)),
    }
    fresh = [name for name, part in parts.items() if channel.sent.get(name) != part.digest]
    channel.sent = {name: part.digest for name, part in parts.items()}
    channel.serial += 1
    header = {
        "key": key,
        "serial": channel.serial,
        "digests": channel.sent,
        "fresh": fresh,
        "selected": selected,
        "edge": edge,
        "act": encoded(on_select),
        "stamp": stamp(subject),
        "applied": applied(),
        "height": f"{height}px" if isinstance(height, int) else height,
    }
    data = b"\n".join([Part.of(header).content, *(parts[name].content for name in fresh)])
    html, css = source("graph/frontend/graph.html"), source("graph/frontend/graph.css")
    mount("graph/frontend/main.js", key, data, html, css, on_missing_change=lambda: channel.sent.clear())


def _shades(heat: Heat) -> dict[str, object]:
    """Heat as shades from 0 to 255, or -1 for none."""
    values = np.fromiter(heat.values.values(), float, len(heat.values))
    finite = np.append(values[np.isfinite(values)], heat.ends)
    low, span = (finite.min(), np.ptp(finite)) if finite.size else (0, 0)
    shades = np.nan_to_num(np.clip((values - low) / (span or 1), 0, 1) * 255, nan=-1).round().astype(int)
    return heat._asdict() | {"values": shades.tolist(), "ids": list(heat.values)}
