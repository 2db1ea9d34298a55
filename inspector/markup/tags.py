"""Builds HTML in which everything is escaped unless it was itself built here."""

import json
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

STYLE = Path(__file__).with_name("pane.css").read_text("utf-8")


class Html(str):
    """Text that is markup already."""


def joined(*children: Any) -> Html:
    """Children may be text, Html, iterables of children, or None and False, which are left out."""
    parts: list[str] = []
    for child in children:
        if isinstance(child, Html):
            parts.append(child)
        elif isinstance(child, Iterable) and not isinstance(child, str):
            parts.append(joined(*child))
        elif child is not None and child is not False:
            parts.append(escape(str(child)))
    return Html("".join(parts))


def tag(selector: str, *children: Any, act: tuple[Any, ...] | None = None, **attributes: Any) -> Html:
    """`tag("td.muted", text)`. A click on an element with `act` hands that tuple to the pane's callback."""
    name, *classes = selector.split(".")
    attributes |= {"class": " ".join(filter(None, classes)) or None, "data-act": act and json.dumps(act, default=int)}
    written = "".join(f' {key}="{escape(str(value))}"' for key, value in attributes.items() if value is not None)
    return Html(f"<{name}{written}>{joined(*children)}</{name}>")


def table(selector: str, headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> Html:
    head = tag("tr", (tag("th", heading) for heading in headings))
    return tag(selector, head, (tag("tr", (tag("td", cell) for cell in row)) for row in rows))


def prose(text: str) -> Html:
    """A lesson's text: paragraphs, with names between backticks."""
    return joined(tag("p", inline(paragraph)) for paragraph in text.strip().split("\n\n"))


def inline(text: str) -> Html:
    return joined(tag("code", part) if place % 2 else part for place, part in enumerate(text.split("`")))


def node_link(name: str, index: int | None) -> Html:
    return tag("b", name) if index is None else tag("button.link", name, act=("node", index), title=name)
