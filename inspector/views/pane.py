"""Shows markup, with the controls in it, as one element."""

from typing import Any

from inspector.components import applied, mount, source, stamp
from inspector.markup.tags import STYLE, Html
from inspector.state.session import Session

_STYLE = STYLE + "".join(source(f"markup/{name}.css") for name in ("controls", "inspector", "learn"))


def show_pane(
    markup: Html,
    session: Session | None = None,
    *,
    key: str,
    height: str = "auto",
    subject: str = "",
    large: bool = False,
    **layout: Any,
) -> None:
    """`session` is the model that the pane's acts are about. It scrolls back to its top when `subject` changes."""
    data: dict[str, Any] = {"markup": markup, "height": height, "subject": subject, "large": large}
    data |= {"stamp": stamp(session), "applied": applied()}
    mount("frontend/pane.js", key, data, '<div class="pane"></div>', _STYLE, **layout)
