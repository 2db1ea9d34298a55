"""The frame round the three pages."""

from functools import cache
from importlib import import_module
from pathlib import Path

import streamlit as st
from threadpoolctl import threadpool_limits

from inspector.process import share_cores
from inspector.state.visitors import COOKIE, WORKSPACES, Visitor
from inspector.state.workspace import Workspace, workspace
from inspector.views.outbox import acknowledge, apply_events
from inspector.views.progress import awaiting_jobs

_HERE = Path(__file__).parent
_PAGES = {"Workbench": "workbench", "Compare": "compare", "Learn": "learn"}


@cache
def _prepare_process() -> None:
    share_cores()
    threadpool_limits(1, "blas")  # under `streamlit run`, numpy is imported before anything of ours


def _page(title: str) -> st.Page:
    """Each page's code is imported when it is first visited."""
    package = _PAGES[title]

    def show() -> None:
        import_module(f"inspector.{package}.view").show(workspace())

    return st.Page(show, title=title, url_path=package, default=title == "Workbench")


def _attach() -> Workspace:
    """Find this tab's workspace. The first run after a page load also hands it the address."""
    state = st.session_state
    if "visitor" not in state:
        state.visitor = Visitor.of(st.context.cookies.get(COOKIE), st.query_params.get("tab"))
    space = WORKSPACES.of(state.visitor, state.get("workspace"))
    if "workspace" not in state:
        space.address = st.query_params.to_dict()
        state.workspace = space
    return space


def main() -> None:
    space = _attach()
    st.set_page_config("Sporescope", str(_HERE / "icon.svg"), layout="wide")
    st.logo(str(_HERE / "logo.svg"))
    st.html(_HERE / "page.css")
    pages = {title: _page(title) for title in _PAGES}
    chosen = st.navigation(list(pages.values()), position="top")
    with space.entered():
        client = apply_events(space)
        if space.destination not in ("", chosen.title):
            st.switch_page(pages[space.destination])
        space.destination = ""
        acknowledge(space, client, st.session_state.visitor.cookie, chosen.title)
        with awaiting_jobs(space):
            chosen.run()
        while space.inbox.crashes:
            st.exception(space.inbox.crashes[0])
            del space.inbox.crashes[0]
    _prepare_process()
