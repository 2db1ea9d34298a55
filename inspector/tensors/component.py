"""Mounts a row of cards in Streamlit, and brings clicks and view choices back to Python."""

import json
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from inspector.tensors.card import Card
from inspector.tensors.drawing import MARKS, CardData, draw
from inspector.tensors.views import Choice

_SCRIPTS = ("cells.js", "layout.js", "paint.js", "charts.js", "card.js", "row.js")


def show_tensors(
    cards: Sequence[Card],
    *,
    key: str,
    height: int | str = 300,
    on_click: Callable[[int, tuple[int, ...]], None] | None = None,
    caption: str | None = None,
    large: bool = False,
) -> None:
    """Draws the cards side by side, in a height given in pixels or as a CSS length.

    `on_click(card_index, cell)` runs as a widget callback. `caption` is a line of plain text under the row; an empty
    one keeps its room, so that cells stay put when it appears. `large` sizes the text for a projector.
    """
    # A choice lasts while its place in the row holds a tensor of the same shape.
    slots = [(index, card.shape) for index, card in enumerate(cards)]
    choices_key = f"{key}:choices"
    choices = {slot: choice for slot, choice in st.session_state.get(choices_key, {}).items() if slot in slots}
    st.session_state[choices_key] = choices

    def sent_from_shown_card(event: str) -> dict[str, Any] | None:
        """The event, unless the row changed while it was on its way."""
        sent = st.session_state[key][event]
        return sent if sent and (sent["card"], tuple(sent["shape"])) in slots else None

    def clicked() -> None:
        if on_click and (sent := sent_from_shown_card("click")):
            on_click(sent["card"], tuple(sent["cell"]))

    def chose() -> None:
        if sent := sent_from_shown_card("choice"):
            starts = dict(enumerate(sent["starts"]))
            choices[slots[sent["card"]]] = Choice(sent["view"], sent["rows"], sent["columns"], starts, sent["focus"])

    row = {
        "height": height if isinstance(height, str) else f"{height}px",
        "caption": caption,
        "large": large,
        "clickable": on_click is not None,
    }
    data = pack(row, [draw(card, choices.get(slot, Choice())) for card, slot in zip(cards, slots)])
    script = f"const MARK = {json.dumps(MARKS)};\n{_source(*_SCRIPTS)}"
    mount = st.components.v2.component("sporescope_tensors", js=script, css=_source("row.css"))
    mount(key=key, data=data, on_click_change=clicked, on_choice_change=chose)


def pack(row: dict[str, Any], drawings: list[CardData]) -> bytes:
    """The length of a JSON header, the header, then the cards' buffers. A card's stamp changes with its content."""
    body = bytearray()
    cards = []
    for drawing in drawings:
        start = len(body)
        places = {}
        for name, array in drawing["buffers"].items():
            places[name] = [array.dtype.name, len(body) - start, array.nbytes]
            body += array.tobytes()
        card = drawing | {"buffers": places}
        stamp = zlib.crc32(body[start:], zlib.crc32(json.dumps(card).encode()))
        cards.append(card | {"start": start, "stamp": f"{stamp:08x}"})
    header = json.dumps(row | {"cards": cards}, separators=(",", ":")).encode()
    return len(header).to_bytes(4, "little") + header + body


@cache
def _source(*names: str) -> str:
    return "\n".join((Path(__file__).parent / "frontend" / name).read_text(encoding="utf-8") for name in names)
