"""Shows markup as one element, and reports clicks on the parts of it that can act."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from inspector.markup.tags import STYLE, Html

_SCRIPT = """
export default function ({ data, parentElement, setTriggerValue }) {
  const pane = parentElement.querySelector(".pane");
  pane.style.height = data.height;
  pane.classList.toggle("large", data.large);
  if (pane.shown !== data.markup) pane.innerHTML = pane.shown = data.markup;
  if (pane.subject !== data.subject) [pane.subject, pane.scrollTop] = [data.subject, 0];
  pane.onclick = ({ target }) => {
    const act = target.closest("[data-act]")?.dataset.act;
    if (act) setTriggerValue("act", JSON.parse(act));
  };
}
"""


def show_pane(
    markup: Html,
    *,
    key: str,
    on_act: Callable[..., Any] | None = None,
    height: str = "auto",
    subject: str = "",
    large: bool = False,
) -> None:
    """`on_act` gets the items of a tag's `act`. The pane scrolls back to its top when `subject` changes."""

    def acted() -> None:
        if on_act and (act := st.session_state[key]["act"]):
            on_act(*act)

    mount = st.components.v2.component("sporescope_pane", html='<div class="pane"></div>', css=STYLE, js=_SCRIPT)
    data = {"markup": markup, "height": height, "subject": subject, "large": large}
    mount(key=key, data=data, on_act_change=acted)
