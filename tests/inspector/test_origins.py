"""Another site cannot open the server's WebSocket, whatever settings are left over from other Streamlit apps."""

import http.client
import sys
from contextlib import closing

import pytest

pytest.importorskip("playwright")

from benchmarks.browser import free_port, listening

FOREIGN = "http://elsewhere.invalid"
LEFTOVER = f'[server]\nenableCORS = false\nenableXsrfProtection = false\ncorsAllowedOrigins = ["{FOREIGN}"]\n'
# Streamlit compares an unknown origin with this machine's addresses, which it would ask the network for.
OFFLINE = "import streamlit.net_util as net; net.get_internal_ip = net.get_external_ip = lambda: None"
LAUNCHES = {
    "sporescope": ("inspector.cli", ["--no-browser", "--port"]),
    "streamlit": ("streamlit.web.cli", ["run", "app.py", "--server.headless=true", "--server.port"]),
}
HANDSHAKE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def get(port, path, headers):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse()


@pytest.mark.parametrize("launch", LAUNCHES)
def test_leftover_settings_let_no_other_site_in(tmp_path, monkeypatch, launch):
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text(LEFTOVER)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    module, words = LAUNCHES[launch]
    port = free_port()
    command = [sys.executable, "-c", f"{OFFLINE}; from {module} import main; main()", *words, str(port)]
    with listening(command, port) as address:
        assert get(port, "/_stcore/stream", HANDSHAKE | {"Origin": address}).status == 101
        assert get(port, "/_stcore/stream", HANDSHAKE | {"Origin": FOREIGN}).status == 403
        assert "_streamlit_xsrf=" in get(port, "/_stcore/health", {}).getheader("Set-Cookie", "")
