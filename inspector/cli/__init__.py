"""The `sporescope` command."""

import sys
from collections.abc import Sequence
from contextlib import suppress

from engine.base.errors import ModelError, ModelFileError, UsageError
from inspector.cli.arguments import parse
from inspector.cli.exits import CLOSED_PIPE, FAULTY, FINE, UNUSABLE, ending_cleanly, flush_streams
from inspector.cli.progress import showing_progress
from inspector.cli.terminal import Terminal
from inspector.process import collect_garbage_rarely, share_cores


def main(words: Sequence[str] | None = None) -> int:
    share_cores()
    collect_garbage_rarely()
    with ending_cleanly():
        colour = "auto"
        try:
            try:
                options = parse(sys.argv[1:] if words is None else words)
                colour = options.colour
                with showing_progress(sys.stderr):
                    return FAULTY if options.main(options) else FINE
            finally:
                flush_streams()
        except BrokenPipeError:  # the reader, such as `head`, has seen enough
            return CLOSED_PIPE
        except (ModelError, ModelFileError, UsageError, OSError, MemoryError) as error:
            with suppress(OSError):  # standard error may be what failed
                Terminal(sys.stderr, colour).failure(_for_people(error))
            return FAULTY if isinstance(error, ModelError) else UNUSABLE


def _for_people(error: Exception) -> Exception:
    if isinstance(error, MemoryError):
        return UsageError("This machine has too little free memory for the command.")
    if isinstance(error, OSError):
        return UsageError(f"Reading or writing {error.filename or 'a stream'} failed: {error.strerror or error}.")
    return error
