"""Settings of the whole process, which belong to an application and never to the engine."""

import atexit
import gc
from functools import cache


@cache
def collect_garbage_rarely() -> None:
    """A large graph is made of many objects and has no cycles, so the default thresholds scan it often for nothing."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # or Python takes every module apart as it exits, which costs more than a check
