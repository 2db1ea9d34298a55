"""Widgets that show a value which is kept elsewhere, and report changes to it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import streamlit as st

QUIET_SECONDS = 0.25


def bound(
    widget: Callable[..., Any], label: str, value: Any, on_change: Callable[[Any], Any], key: str, **options: Any
) -> None:
    """Undo, a fix or another selection can change the value too, so the widget is told it on every run."""
    if key not in st.session_state or st.session_state[key] != value:
        st.session_state[key] = value
    widget(label, key=key, on_change=lambda: on_change(st.session_state[key]), **options)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A callback for work done and work in all. The bar shows only if the work takes long enough to be noticed."""
    slot, shown = st.empty(), time.perf_counter()

    def report(done: int, total: int) -> None:
        nonlocal shown
        if time.perf_counter() - shown > QUIET_SECONDS:
            slot.progress(done / total, f"Node {done:,} of {total:,}")
            shown = time.perf_counter()

    yield report
    slot.empty()
