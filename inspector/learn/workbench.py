"""The way from the Learn page to the workbench."""

from collections.abc import Callable

import streamlit as st

from inspector.page import page
from inspector.state.session import Session
from inspector.state.workspace import workspace


def open_button(identity: str, make: Callable[[], Session]) -> None:
    if st.button("Workbench", "to-workbench", "Open this model in the workbench", icon=":material/open_in_new:"):
        workspace().open(f"learn:{identity}", make)
        st.switch_page(page("Workbench"))
