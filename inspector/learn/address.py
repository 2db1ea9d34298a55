"""Keeps the desk and the page's address in step."""

import streamlit as st

from inspector.learn.state import Desk


def _query() -> dict[str, str]:
    return {name: text for name, text in st.query_params.items() if name != "tab"}


def read(desk: Desk) -> None:
    """Follow an address that this page did not set: a link, or the browser's Back button.

    A widget's callback has run by now. If it changed the desk, the address that came with it may be an older one.
    """
    query, untouched = _query(), not desk.written or desk.link() == desk.written
    if query and query != desk.written and untouched:
        desk.follow(query)


def write(desk: Desk) -> None:
    desk.written = desk.link()
    if _query() != desk.written:
        st.query_params.from_dict(desk.written | {"tab": st.query_params.get_all("tab")})
