"""What the server does beside Streamlit: it serves the components' modules, takes uploads and sends downloads.

A transfer's address holds a workspace's secret token, which only the page's own WebSocket is told.
"""

import os
import threading
import webbrowser
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import IO
from urllib.parse import quote

import streamlit as st
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from inspector.components import MODULES, MODULES_PATH
from inspector.launch import launched_models
from inspector.state.loading import preload
from inspector.state.transfers import nameless_file
from inspector.state.visitors import WORKSPACES
from inspector.views.outbox import upload_limit

_CHUNK_BYTES = 2**20


async def _module(request: Request) -> Response:
    content = MODULES.get(request.path_params["name"])
    if content is None:
        return Response(status_code=404)
    return Response(content, headers={"Cache-Control": "max-age=31536000, immutable"}, media_type="text/javascript")


async def _upload(request: Request) -> Response:
    space, (most, too_large) = WORKSPACES.with_token(request.path_params["workspace"]), upload_limit()
    if space is None:
        return PlainTextResponse("The server no longer knows this tab: reload the page.", 404)
    try:
        file = nameless_file()
        async for chunk in request.stream():
            if file.tell() + len(chunk) > most:
                return PlainTextResponse(too_large, 413)
            await run_in_threadpool(file.write, chunk)
        return PlainTextResponse(space.transfers.put(file))
    except ClientDisconnect:
        return Response(status_code=400)
    except OSError as error:
        return PlainTextResponse(f"The server has no place to keep it: {error.strerror}.", 507)


async def _download(request: Request) -> Response:
    space = WORKSPACES.with_token(request.path_params["workspace"])
    waiting = space.transfers.take(request.path_params["file"]) if space else None
    if waiting is None:
        return PlainTextResponse("This download has expired: ask for it again.", 404)
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(waiting.name, safe='', errors='replace')}",
        "Content-Length": str(waiting.file.seek(0, os.SEEK_END)),  # so that a browser notices a transfer cut short
        "Content-Encoding": "identity",  # compressing weights is slow and gains little
        "Cache-Control": "no-store",
    }
    return StreamingResponse(_chunks(waiting.file), headers=headers, media_type="application/octet-stream")


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk


def _base_path() -> str:
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def routes() -> list[Route]:
    base = _base_path()
    return [
        Route(f"{base}/{MODULES_PATH}/{{name:path}}", _module),
        Route(f"{base}/transfers/{{workspace}}", _upload, methods=["POST"]),
        Route(f"{base}/transfers/{{workspace}}/{{file}}", _download),
    ]


def preloading(app: ASGIApp) -> ASGIApp:
    """Middleware that loads a launched model while the browser is still starting Streamlit's scripts."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"].rstrip("/") == _base_path():
            launched = await run_in_threadpool(launched_models)
            name = Request(scope).query_params.get("model", next(iter(launched), ""))
            if name in launched:
                preload(launched[name])
        await app(scope, receive, send)

    return serve


@asynccontextmanager
async def opening_browser(_: st.App) -> AsyncIterator[None]:
    """Streamlit opens no browser for an app that has routes of its own."""
    if not st.get_option("server.headless"):
        scheme = "https" if st.get_option("server.sslCertFile") else "http"
        host = st.get_option("server.address")  # as Streamlit prints it, since cookies go by the name
        if host in (None, "0.0.0.0"):
            host = st.get_option("browser.serverAddress")
        address = f"{scheme}://{host}:{st.get_option('server.port')}{_base_path()}/"
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    yield
