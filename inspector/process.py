"""Settings of the whole process, which belong to an application and never to the engine."""

import atexit
import gc
import os
from functools import cache

from engine.base.cores import set_threads


@cache
def collect_garbage_rarely() -> None:
    """A large graph is made of many objects and has no cycles, so the default thresholds scan it often for nothing."""
    gc.set_threshold(100_000, 10, 10)
    atexit.register(gc.freeze)  # or Python takes every module apart as it exits, which costs more than a check


@cache
def share_cores() -> None:
    """BLAS's threads stall on a busy machine, where the engine's own step aside. So the engine gets the cores."""
    wanted = os.environ.get("OPENBLAS_NUM_THREADS", "")
    set_threads(int(wanted) if wanted.isdecimal() and int(wanted) else os.cpu_count())
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when numpy is imported; starting threads takes longer than a check
