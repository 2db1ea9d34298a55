"""The frame round the three pages."""

from functools import cache
from importlib import import_module
from pathlib import Path

import streamlit as st
from threadpoolctl import threadpool_limits

from inspector.state.workspace import attach

_HERE = Path(__file__).parent
_PAGES = {"Workbench": "workbench", "Compare": "compare", "Learn": "learn"}


@cache
def _prepare_process() -> None:
    # Visitors are served side by side, and BLAS threads that wait for a busy core are several times slower than one.
    threadpool_limits(1, "blas")


def page(title: str) -> st.Page:
    """Each page's code is imported when it is first visited."""
    package = _PAGES[title]

    def show() -> None:
        import_module(f"inspector.{package}.view").show()

    return st.Page(show, title=title, url_path=package, default=title == "Workbench")


def main() -> None:
    st.set_page_config("Sporescope", str(_HERE / "icon.svg"), layout="wide")
    st.logo(str(_HERE / "logo.svg"))
    st.html(_HERE / "page.css")
    chosen = st.navigation([page(title) for title in _PAGES], position="top")
    with st.container(key="unseen"):
        attach()
    chosen.run()
    _prepare_process()
