"""Servers on loopback, and a browser that can reach nothing else. The browser tests use them too."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Playwright

_ROOT = Path(__file__).parents[1]


def browser_path(playwright: Playwright) -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge", playwright.chromium.executable_path)
    return next(filter(None, map(shutil.which, names)), None)


def launch(playwright: Playwright) -> Browser:
    flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    return playwright.chromium.launch(executable_path=browser_path(playwright), args=flags)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def listening(command: Sequence[str], port: int) -> Iterator[str]:
    """Run a server, and give its address once it answers."""
    with subprocess.Popen(command, cwd=_ROOT, stdout=subprocess.DEVNULL) as process:
        try:
            while True:
                if process.poll() is not None:
                    raise RuntimeError(f"The server did not start: {command}")
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def serving(*paths: Path) -> AbstractContextManager[str]:
    port = free_port()
    flags = ["--server.headless=true", f"--server.port={port}", "--browser.serverAddress=127.0.0.1"]
    return listening([sys.executable, "-m", "streamlit", "run", "app.py", *flags, "--", *map(str, paths)], port)
