"""Servers on loopback, and a browser that can reach nothing else. The browser tests use them too."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, Playwright

_ROOT = Path(__file__).parents[1]


def browser_path(playwright: Playwright) -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge", playwright.chromium.executable_path)
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright: Playwright) -> Browser:
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    # Every window would load its address bar's menus, which costs as much as loading our page.
    flags.append("--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup")
    return playwright.chromium.launch(executable_path=browser_path(playwright), args=flags)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(server: subprocess.Popen[bytes], port: int) -> str:
    """Its address, once it answers."""
    while server.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return f"http://127.0.0.1:{port}"
        time.sleep(0.05)
    raise RuntimeError(f"The server did not start: {server.args!r}")


@contextmanager
def listening(command: Sequence[str], port: int) -> Iterator[str]:
    """Run a server, which keeps nothing in the user's state folder, and give its address."""
    with TemporaryDirectory() as state:
        environment = os.environ | {"SPORESCOPE_STATE": state}
        with subprocess.Popen(command, cwd=_ROOT, stdout=subprocess.DEVNULL, env=environment) as server:
            try:
                yield wait_for(server, port)
            finally:
                server.terminate()


def streamlit_command(port: int, *paths: Path) -> list[str]:
    flags = ["--server.headless=true", f"--server.port={port}", "--browser.serverAddress=127.0.0.1"]
    return [sys.executable, "-m", "streamlit", "run", str(_ROOT / "app.py"), *flags, "--", *map(str, paths)]


def serving(*paths: Path) -> AbstractContextManager[str]:
    port = free_port()
    return listening(streamlit_command(port, *paths), port)
