"""Builds HTML in which everything is escaped unless it was itself built here."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markupsafe import Markup as Html
from markupsafe import escape

STYLE = Path(__file__).with_name("pane.css").read_text("utf-8")
Act = tuple[Any, ...]  # the name of an action, then its arguments; see inspector.state.actions

_VOID = ("img", "input", "link")  # elements without an end tag


def joined(*children: Any) -> Html:
    """Children may be text, Html, iterables of children, or None and False, which are left out."""
    parts: list[str] = []
    for child in children:
        if isinstance(child, Html):
            parts.append(child)
        elif isinstance(child, Iterable) and not isinstance(child, str):
            parts.append(joined(*child))
        elif child is not None and child is not False:
            parts.append(escape(child))
    return Html("".join(parts))


def encoded(act: Act) -> str:
    """The browser hands this back untouched, so large integers stay exact."""
    return json.dumps(act, default=int)


def tag(selector: str, *children: Any, act: Act | None = None, key: str | None = None, **attributes: Any) -> Html:
    """`tag("td.muted", text)`. A click on a button with `act` carries out that action. `key` names the element.

    An attribute that is None or False is left out, and `aria_label` is written as `aria-label`.
    """
    name, *classes = selector.split(".")
    attributes |= {"class": " ".join(filter(None, classes)) or None, "data-act": act and encoded(act), "data-key": key}
    written = "".join(
        f' {attribute.replace("_", "-")}="{"" if value is True else escape(value)}"'
        for attribute, value in attributes.items()
        if value is not None and value is not False
    )
    return Html(f"<{name}{written}>" if name in _VOID else f"<{name}{written}>{joined(*children)}</{name}>")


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
    before, first, after = "<".join(parts[::2]).partition(escape(long))
    parts[::2] = f"{before}{first}{after.replace(escape(long), escape(short))}".split("<")
    return Html("".join(parts))


def node_link(name: str, index: int | None) -> Html:
    return tag("b", name) if index is None else tag("button.link", name, act=("node", index), title=name)
