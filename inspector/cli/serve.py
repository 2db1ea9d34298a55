"""`sporescope [MODEL_OR_FOLDER]`"""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from engine.base import limits
from engine.base.errors import UsageError
from inspector.cli.arguments import COMMANDS
from inspector.cli.terminal import shows_colour

APP = Path(__file__).parents[2] / "app.py"
_LOCAL = ("127.0.0.1", "localhost")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "path",
        type=Path,
        nargs="?",
        metavar="MODEL_OR_FOLDER",
        help="a .ms file or a folder of them; by default, a sample",
    )
    add("--port", type=int)
    add("--no-browser", action="store_true", help="do not open a browser")
    add("--serve-as", action="append", default=[], metavar="HOST", help="admit other machines at this name or address")


def streamlit_arguments(options: Namespace) -> list[str]:
    """What guards the user is given as flags, which no setting left over from another app can override."""
    hosts = options.serve_as
    flags = [f"--server.address={'0.0.0.0' if hosts else _LOCAL[0]}", "--browser.gatherUsageStats=false"]
    flags += ["--server.enableCORS=true", "--server.enableXsrfProtection=true"]
    for host in (*_LOCAL, *hosts):
        flags += [f"--server.allowedHosts={host}", f"--server.corsAllowedOrigins={host}"]
    # With a name to print, Streamlit does not look up the machine's public address.
    flags += [f"--browser.serverAddress={host}" for host in hosts[:1]]
    if options.port is not None:
        flags.append(f"--server.port={options.port}")
    if options.no_browser:
        flags.append("--server.headless=true")
    return ["run", str(APP), *flags, *(["--", str(options.path)] if options.path else [])]


def main(options: Namespace) -> bool:
    if options.path and not options.path.exists():
        raise UsageError(f"{options.path} is no file, folder or command. The commands are {', '.join(COMMANDS)}.")
    limits.memory_budget()  # refuses a bad setting now, and not on each visitor's page
    from streamlit.web import cli

    cli.main(streamlit_arguments(options), prog_name="streamlit", color=shows_colour(sys.stdout))
    return False
