"""Mounts the canvas, and sends it only what it lacks.

Every message names each part (geometry, labels, marks, trail, heat) by its digest, but carries only the parts that
changed since the last one. A browser that misses a part says so, and gets everything again.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import streamlit as st

from inspector.graph.drawing import Drawing, Part

Mark = Literal["failed", "warning", "blocked", "deferred", "unverified", "edited", "executed", "breakpoint", "current"]

_FRONTEND = Path(__file__).parent / "frontend"
# The scripts are joined into one module, so each sees the names of the others.
_SCRIPTS = ("theme.js", "scene.js", "marks.js", "paint.js", "minimap.js", "camera.js", "view.js", "main.js")


def _read(*names: str) -> str:
    return "\n".join((_FRONTEND / name).read_text(encoding="utf-8") for name in names)


_canvas = st.components.v2.component(
    "sporescope_graph", html=_read("graph.html"), css=_read("graph.css"), js=_read(*_SCRIPTS)
)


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
    last_click: int = 0


def show_graph(
    drawing: Drawing,
    *,
    key: str = "graph",
    labels: Mapping[int, str] | None = None,
    marks: Mapping[Mark, Iterable[int]] | None = None,
    selected: int | None = None,
    trail: Trail | None = None,
    heat: Heat | None = None,
    height: int | str = 560,
    on_select: Callable[[int], None] | None = None,
) -> None:
    """Show a drawing, with `labels` by tensor id and the ids of the boxes that bear each mark.

    `on_select` runs as a widget callback, so it may call `st.rerun("fragment-key")`. The browser highlights a
    clicked box by itself: the graph need not be among the fragments that rerun.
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
        "lastClick": channel.last_click,
        "height": f"{height}px" if isinstance(height, int) else height,
    }

    def select() -> None:
        click = st.session_state[key]["select"]
        channel.last_click = click["time"]
        if on_select:
            on_select(click["id"])

    _canvas(
        key=key,
        data=b"\n".join([Part.of(header).content, *(parts[name].content for name in fresh)]),
        on_select_change=select,
        on_missing_change=lambda: channel.sent.clear(),
    )


def _shades(heat: Heat) -> dict[str, object]:
    """Heat as shades from 0 to 255, or -1 for none."""
    values = np.fromiter(heat.values.values(), float, len(heat.values))
    finite = np.append(values[np.isfinite(values)], heat.ends)
    low, span = (finite.min(), np.ptp(finite)) if finite.size else (0, 0)
    shades = np.nan_to_num(np.clip((values - low) / (span or 1), 0, 1) * 255, nan=-1).round().astype(int)
    return heat._asdict() | {"values": shades.tolist(), "ids": list(heat.values)}
