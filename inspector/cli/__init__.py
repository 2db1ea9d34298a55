"""The `sporescope` command."""

import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from engine.base.errors import ModelError, ModelFileError, UsageError
from inspector.cli.arguments import parse
from inspector.process import collect_garbage_rarely

FINE, FAULTY, UNUSABLE = 0, 1, 2


def main(words: Sequence[str] | None = None) -> int:
    # Read when numpy is imported. Starting BLAS threads takes longer than a check, and on a busy machine they stall.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    collect_garbage_rarely()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    options = parse(sys.argv[1:] if words is None else words)
    try:
        return FAULTY if options.main(options) else FINE
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAULTY
    except (ModelError, ModelFileError, UsageError) as error:
        from inspector.cli.terminal import Terminal

        Terminal(sys.stderr, options.colour).failure(error)
        return FAULTY if isinstance(error, ModelError) else UNUSABLE
