"""`sporescope [MODEL_OR_FOLDER]`"""

from argparse import Namespace
from pathlib import Path

from engine.base.errors import UsageError

APP = Path(__file__).parents[2] / "app.py"
_LOCAL = ("127.0.0.1", "localhost")


def streamlit_arguments(options: Namespace) -> list[str]:
    """What guards the user is given as flags, which no setting left over from another app can override."""
    hosts = options.serve_as
    flags = [f"--server.address={'0.0.0.0' if hosts else _LOCAL[0]}", "--browser.gatherUsageStats=false"]
    flags += [f"--server.allowedHosts={host}" for host in (*_LOCAL, *hosts)]
    # With a name to print, Streamlit does not look up the machine's public address.
    flags += [f"--browser.serverAddress={host}" for host in hosts[:1]]
    flags += [f"--server.port={options.port}"] * (options.port is not None)
    flags += ["--server.headless=true"] * options.no_browser
    return ["run", str(APP), *flags, *(["--", str(options.path)] if options.path else [])]


def main(options: Namespace) -> bool:
    if options.path and not options.path.exists():
        raise UsageError(
            f"{options.path} is no file, folder or command. The commands are check, run, edit and compare."
        )
    from streamlit.web import cli

    cli.main(streamlit_arguments(options), prog_name="streamlit")
    return False
