import os
import threading
import time

import numpy as np
import pytest

import engine
from engine.base import cores, memory


@pytest.fixture
def helpers(monkeypatch):
    monkeypatch.setattr(cores, "_threads", 3)
    helpers = cores._helpers(os.getpid())
    monkeypatch.setattr(helpers, "resting_until", 0)
    return helpers


def threads_that_share(parts=3):
    """Each part waits until the others have begun, so it ends only if all have a thread of their own."""
    together = threading.Barrier(parts, timeout=30)
    seen = []
    cores.share(lambda part: (together.wait(), seen.append((threading.get_ident(), np.geterr()))), range(parts))
    return seen


def test_helpers_take_parts_under_the_callers_numpy_settings(helpers):
    with np.errstate(all="ignore"):
        seen = threads_that_share()
    assert len({thread for thread, _ in seen}) == 3
    assert all(set(settings.values()) == {"ignore"} for _, settings in seen)


def test_every_part_is_done_once_also_when_nested(helpers):
    done = []
    cores.share(lambda i: cores.share(lambda j: done.append((i, j)), range(20)), range(50))
    assert sorted(done) == list(np.ndindex(50, 20))


def test_an_error_in_a_helper_reaches_the_caller(helpers):
    caller = threading.get_ident()
    together = threading.Barrier(2, timeout=30)

    def work(part):
        together.wait()
        if threading.get_ident() != caller:
            raise MemoryError

    with pytest.raises(MemoryError):
        cores.share(work, range(2))


def test_the_caller_does_not_wait_for_helpers_that_are_held_up(helpers):
    release = threading.Event()
    for _ in range(cores._MOST_THREADS):
        helpers.jobs.put(release.wait)
    done = []
    try:
        cores.share(done.append, range(9))
    finally:
        release.set()
    assert done == list(range(9))


def test_helpers_rest_when_they_get_no_core(helpers, monkeypatch):
    monkeypatch.setattr(cores, "_REST_SECONDS", 3600)
    cores.share(time.sleep, [0.03] * 3)  # sleeping takes time and no core, like waiting for one
    threads = set()
    cores.share(lambda part: (time.sleep(0.005), threads.add(threading.get_ident())), range(4))
    assert threads == {threading.get_ident()}


def test_the_engine_keeps_to_one_thread_where_blas_must(monkeypatch):
    from threadpoolctl import threadpool_limits

    monkeypatch.setattr(cores, "_threads", None)
    monkeypatch.setattr(cores, "has_small_kernels", lambda: True)
    with threadpool_limits(1, "blas"):
        assert cores.threads() == 1
        engine.set_threads(2)
        assert cores.threads() == 2
    with pytest.raises(engine.UsageError, match="whole number"):
        engine.set_threads(0)


def test_a_large_result_is_reused_only_once_no_view_of_it_is_left():
    shape, dtype = (2**13, 2**12), np.dtype("u1")
    with memory.recycling():
        view = memory.empty(shape, dtype).T[:5]
        address = view.ctypes.data
        other = memory.empty(shape, dtype)
        assert not np.may_share_memory(view, other)
        del view
        assert memory.empty(shape, dtype).ctypes.data == address
