"""A progress bar for work that is done while the page is being drawn."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

QUIET_SECONDS = 0.25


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
