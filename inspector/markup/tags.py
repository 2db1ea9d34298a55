"""Builds HTML in which everything is escaped unless it was itself built here."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markupsafe import Markup as Html

STYLE = Path(__file__).with_name("pane.css").read_text("utf-8")
Act = tuple[Any, ...]  # the name of an action, then its arguments; see inspector.state.actions

_VOID = ("img", "input", "link")  # elements without an end tag
_ENCODER = json.JSONEncoder(default=int)


def _escaped(text: str) -> str:
    """As `markupsafe.escape`, but a plain string: making a Markup of every piece took most of the time of a page."""
    return (
        text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&#34;").replace("'", "&#39;")
    )


def _written(children: Iterable[Any]) -> str:
    parts = []
    for child in children:
        if isinstance(child, str):
            parts.append(child if isinstance(child, Html) else _escaped(child))
        elif child is not None and child is not False:
            parts.append(_written(child) if hasattr(child, "__iter__") else _escaped(str(child)))
    return "".join(parts)


def joined(*children: Any) -> Html:
    """Children may be text, Html, iterables of children, or None and False, which are left out."""
    return Html(_written(children))


def encoded(act: Act) -> str:
    """The browser hands this back untouched, so large integers stay exact."""
    return _ENCODER.encode(act)


def tag(selector: str, *children: Any, act: Act | None = None, key: str | None = None, **attributes: Any) -> Html:
    """`tag("td.muted", text)`. A click on a button with `act` carries out that action. `key` names the element.

    An attribute that is None or False is left out, and `aria_label` is written as `aria-label`.
    """
    name, _, classes = selector.partition(".")
    attributes |= {
        "class": classes.replace(".", " ").strip() or None,
        "data-act": act and encoded(act),
        "data-key": key,
    }
    start = f"<{name}"
    for attribute, value in attributes.items():
        if value is not None and value is not False:
            start += f' {attribute.replace("_", "-")}="{"" if value is True else _escaped(str(value))}"'
    return Html(f"{start}>" if name in _VOID else f"{start}>{_written(children)}</{name}>")


def table(selector: str, headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> Html:
    head = tag("tr", (tag("th", heading) for heading in headings))
    return tag(selector, head, (tag("tr", (tag("td", cell) for cell in row)) for row in rows))


def prose(text: str) -> Html:
    """A lesson's text: paragraphs, with names between backticks."""
    return joined(tag("p", inline(paragraph)) for paragraph in text.strip().split("\n\n"))


def inline(text: str) -> Html:
    return joined(tag("code", part) if place % 2 else part for place, part in enumerate(text.split("`")))


def abbreviated(markup: Html, long: str, short: str) -> Html:
    """With `short` for `long` after its first mention in the text. Tooltips and other attributes keep the long form."""
    parts = re.split("(<[^>]*>)", str(markup))  # text has its own angle brackets escaped
    before, first, after = "<".join(parts[::2]).partition(_escaped(long))
    parts[::2] = f"{before}{first}{after.replace(_escaped(long), _escaped(short))}".split("<")
    return Html("".join(parts))


def node_link(name: str, index: int | None) -> Html:
    return tag("b", name) if index is None else tag("button.link", name, act=("node", index), title=name)
