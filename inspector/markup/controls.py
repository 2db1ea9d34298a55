"""Buttons and fields. Each shows the value that it is given, and reports what the user does as an event.

A field's `act` is an action that takes its value as text. Inside a `form`, it is the field's name instead.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from inspector.markup.tags import Act, Html, tag

Options = Mapping[str, Any] | Iterable[str]  # values, or values with their labels

_KEY_LABELS = {"ArrowLeft": "←", "ArrowRight": "→", "Escape": "Esc"}


def icon(name: str) -> Html:
    """One of the Material Symbols, whose font Streamlit serves."""
    return tag("i.icon", data_icon=name, aria_hidden="true")


def bar(*children: Any, style: str = "", key: str | None = None) -> Html:
    """Controls side by side. The style "small" makes them lower, and "wrap" lets them take several lines."""
    return tag(f"div.bar.{style}", children, key=key)


def button(
    label: str,
    act: Act | None,
    key: str | None = None,
    *,
    symbol: str = "",
    style: str = "",
    title: str | None = None,
    shortcut: str | None = None,
    disabled: bool = False,
    value: str | None = None,
) -> Html:
    """Styles are "primary" and "plain". A disabled button can still be pressed before the page has caught up."""
    hint = shortcut and label and tag("kbd", _KEY_LABELS.get(shortcut, shortcut), aria_hidden="true")
    return tag(
        f"button.button.{style}",
        symbol and icon(symbol),
        label,
        hint,
        act=act,
        key=key,
        type="button",
        title=title,
        value=value,
        aria_label=None if label else title,
        aria_disabled=disabled and "true",
        data_shortcut=shortcut,
    )


def enlarge_button(pane: str) -> Html:
    """Gives a pane the whole workbench, or its own place back. The browser does that by itself."""
    words = f"Enlarge or restore the {pane}"
    return tag("button.button", tag("i.icon.enlarge"), type="button", title=words, aria_label=words, data_enlarge=pane)


def _target(act: Act | str, label: str) -> dict[str, Any]:
    return {"name" if isinstance(act, str) else "act": act, "aria_label": label}


def _input(label: str, value: object, act: Act | str, **attributes: Any) -> Html:
    attributes |= _target(act, label)
    return tag("input", type="text", value=str(value), spellcheck="false", autocomplete="off", **attributes)


def text_field(
    label: str, value: str, act: Act | str, key: str | None = None, *, prefix: Any = None, **attributes: Any
) -> Html:
    """It is committed by Enter or by leaving it."""
    return tag("label.field.text", prefix and tag("span", prefix), _input(label, value, act, **attributes), key=key)


def number_field(label: str, value: float, act: Act | str, key: str | None = None, *, prefix: str = "") -> Html:
    whole = isinstance(value, int)
    field = _input(label, value if whole else f"{value:.7g}", act, data_step=1 if whole else 0.1)
    nudges = (
        tag("button", icon(symbol), type="button", tabindex=-1, aria_label=words, data_nudge=direction)
        for symbol, words, direction in (("remove", "Less", -1), ("add", "More", 1))
    )
    return tag("label.field.number", prefix and tag("span", prefix), field, nudges, key=key)


def text_area(label: str, value: str, act: Act | str, key: str | None = None, **attributes: Any) -> Html:
    return labelled(label, tag("textarea", value, key=key, spellcheck="false", **_target(act, label), **attributes))


def _labels(options: Options) -> Mapping[str, Any]:
    return options if isinstance(options, Mapping) else {option: option for option in options}


def select(label: str, options: Options, chosen: str, act: Act | str, key: str | None = None) -> Html:
    entries = (tag("option", words, value=value, selected=value == chosen) for value, words in _labels(options).items())
    return tag("label.field.menu", tag("select", entries, **_target(act, label)), icon("expand_more"), key=key)


def toggle(label: str, on: bool, act: Act | str, key: str | None = None, *, title: str | None = None) -> Html:
    """Its value is "true" or "false"."""
    switch = tag("input", type="checkbox", role="switch", checked=on, **_target(act, label or title or ""))
    return tag("label.toggle", switch, label, key=key, title=title)


def segments(options: Options, chosen: str | None, act: Act, key: str | None = None, *, style: str = "") -> Html:
    """One of a few values. The style "pills" sets them apart, and "stretch" fills the width."""
    buttons = (
        tag("button", words, act=act, type="button", value=value, aria_pressed=str(value == chosen).lower())
        for value, words in _labels(options).items()
    )
    return tag(f"div.segments.{style}", buttons, key=key, role="group")


def file_field(label: str, act: Act, key: str | None = None, *, folder: bool = False, chosen: str = "") -> Html:
    """Its value is a list of `Upload`. `chosen` says what was uploaded last."""
    field = tag("input", type="file", webkitdirectory=folder, **_target(act, label))
    invitation = chosen or ("Choose a folder" if folder else "Drop a file here, or click to choose one")
    return tag(
        "label.dropzone", icon("upload"), tag("span", tag("b", label), tag("span.muted", invitation)), field, key=key
    )


def form(act: Act, *children: Any, key: str | None = None) -> Html:
    """Fields that are sent together, as a dict by name, when a `submit` button or Enter is pressed."""
    return tag("form", children, act=act, key=key)


def submit(label: str, key: str | None = None, *, name: str | None = None, style: str = "primary") -> Html:
    """With a `name`, the form's values have that entry if this button sent them."""
    return tag(f"button.button.{style}", label, key=key, type="submit", name=name)


def labelled(label: str, *controls: Any) -> Html:
    return tag("div.labelled", tag("span", label), controls)


def row(name: str, doc: str, *controls: Any, after: Html | None = None) -> Html:
    """A line of a parameter form: the name, its controls, and what comes `after` them."""
    hint = f"{name}: {doc}".replace("`", "").rstrip(": ")
    return tag("div.row", tag("span.parameter", name, title=hint), tag("div", controls), after, key=f"row-{name}")
