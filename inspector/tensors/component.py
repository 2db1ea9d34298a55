"""Mounts a row of cards, whose clicks and choices of view come back as events."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from inspector.components import Subject, mount, source, stamp
from inspector.markup.tags import Act, encoded
from inspector.tensors.card import Card
from inspector.tensors.drawing import MARKS, CardData, draw
from inspector.tensors.views import Choice

CardKey = tuple[int, tuple[int, ...]]  # a card's place in the row, and its shape


def read_choice(chosen: dict[str, Any]) -> tuple[CardKey, Choice]:
    """What the value of an `on_choice` event says."""
    choice = Choice(
        chosen["view"], chosen["rows"], chosen["columns"], dict(enumerate(chosen["starts"])), chosen["focus"]
    )
    return (chosen["card"], tuple(chosen["shape"])), choice


def show_tensors(
    cards: Mapping[Any, Card],
    choices: dict[CardKey, Choice],
    on_choice: Act,
    *,
    key: str,
    height: str,
    caption: str | None = None,
    on_click: Act | None = None,
    subject: Subject | None = None,
    large: bool = False,
    enlargeable: bool = False,
) -> None:
    """Draws the cards side by side. A choice lasts while its place in the row holds a tensor of the same shape.

    `on_click` gets the `name` of a card, which is its key in `cards`, and the `cell`. `caption` is a line of plain text
    under the row; an empty one keeps its room, so that cells stay put when it appears. `large` is for a projector.
    """
    keyed = {(place, card.shape): card for place, card in enumerate(cards.values())}
    empty = {place for (place, _), card in keyed.items() if card.array is None}  # perhaps only until the next edit
    for gone in [card_key for card_key in choices if card_key not in keyed and card_key[0] not in empty]:
        del choices[gone]
    row = {
        "height": height,
        "caption": caption,
        "large": large,
        "enlargeable": enlargeable,
        "names": list(cards),
        "acts": {"choice": encoded(on_choice), "click": on_click and encoded(on_click)},
        "stamp": stamp(subject),
        "markBits": MARKS,
    }
    data = pack(row, [draw(card, choices.get(card_key, Choice())) for card_key, card in keyed.items()])
    mount("tensors/frontend/row.js", key, data, css=source("tensors/frontend/row.css"))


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
        checksum = zlib.crc32(body[start:], zlib.crc32(json.dumps(card).encode()))
        cards.append(card | {"start": start, "stamp": f"{checksum:08x}"})
    header = json.dumps(row | {"cards": cards}, separators=(",", ":")).encode()
    return len(header).to_bytes(4, "little") + header + body
