"""Keeps a page and the browser's address in step."""

from collections.abc import Mapping
from typing import Protocol
from urllib.parse import parse_qsl

import streamlit as st

from inspector.state.actions import value_action
from inspector.state.workspace import Workspace


class Linked(Protocol):
    def link(self) -> dict[str, str]: ...

    def follow(self, query: Mapping[str, str]) -> None: ...


@value_action("navigate")
def navigate(space: Workspace, query: str) -> None:
    """The browser's Back and Forward buttons."""
    space.address = dict(parse_qsl(query.removeprefix("?"), keep_blank_values=True))


def keep_address(space: Workspace, linked: Linked) -> None:
    """Follow an address that the user has gone to, then write the present one.

    The address that comes with a rerun may be one that the page has left already, so it is never followed.
    """
    address, space.address = space.address or {}, None
    if query := {name: text for name, text in address.items() if name != "tab"}:
        linked.follow(query)
    wanted = linked.link() | {"tab": st.session_state.visitor.tab}
    if st.query_params.to_dict() != wanted:
        st.query_params.from_dict(wanted)
