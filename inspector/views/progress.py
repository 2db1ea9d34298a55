"""A progress bar for work that is done while the page is being drawn."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from engine.base.progress import watched

QUIET_SECONDS = 0.25


@contextmanager
def progress_bar() -> Iterator[None]:
    """It shows only if the work takes long enough to be noticed."""
    slot, shown = st.empty(), time.perf_counter()

    def report(done: int, total: int, words: str) -> None:
        nonlocal shown
        if time.perf_counter() - shown > QUIET_SECONDS:
            slot.progress(done / max(total, 1), words)
            shown = time.perf_counter()

    with watched(report):
        yield
    slot.empty()
