"""The component that brings the browser's events to Python, and takes back acknowledgements and downloads."""

import streamlit as st

from engine.base.limits import in_units
from inspector.components import APPLIED, mount
from inspector.state.dispatch import dispatch
from inspector.state.inbox import Event
from inspector.state.workspace import Workspace
from inspector.views.progress import await_events


def upload_limit() -> tuple[int, str]:
    """In bytes, and as a sentence."""
    most = st.get_option("server.maxUploadSize") * 2**20
    return most, f"This server takes uploads of up to {in_units(most)}."


def apply_events(space: Workspace) -> str:
    """Gives the id of the page load that sent them."""
    batch = st.session_state.get("outbox", {}).get("batch") or {"client": "", "events": []}
    await_events(dispatch(space, batch["client"], [Event(**event) for event in batch["events"]]))
    st.session_state[APPLIED] = space.inbox.applied.get(batch["client"], 0)
    return batch["client"]


def acknowledge(space: Workspace, client: str, cookie: str, page: str) -> None:
    inbox, path = space.inbox, f"transfers/{space.token}"
    inbox.downloads = [(asker, token) for asker, token in inbox.downloads if token in space.transfers]
    most_bytes, too_large = upload_limit()
    data = {
        "client": client,
        "applied": inbox.applied.get(client, 0),
        "downloads": [f"{path}/{token}" for asker, token in inbox.downloads if asker == client],
        "cookie": cookie,
        "page": page,  # so that the component runs again on turning to another
        "uploadPath": path,
        "mostBytes": most_bytes,
        "tooLarge": too_large,
    }
    with st.container(key="unseen"):
        mount("frontend/outbox.js", "outbox", data, on_batch_change=lambda: None)
