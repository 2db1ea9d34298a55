"""Large uploads stay in nameless files."""

import io
import tracemalloc

import numpy as np
import pytest

import engine
from engine.base.memory import set_aside
from engine.files.archive import members
from engine.files.inputs import read_input
from inspector.state.transfers import Transfers, nameless_file

X = np.arange(2**21, dtype="float32").reshape(2**10, -1)


def uploaded(name, save):
    save(content := io.BytesIO(), X)
    transfers, file = Transfers(), nameless_file()
    file.write(content.getvalue())
    return transfers.uploaded(transfers.put(file), [(name, file.tell())])[0]


def still_allocated(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_an_archive_takes_no_memory_until_a_file_of_it_is_read():
    upload = uploaded("dump.zip", np.savez)
    (member,), size = still_allocated(lambda: members(upload.read()))
    assert size < X.nbytes / 8 and member.read(member.size).endswith(X.tobytes())


def test_an_input_is_not_kept_in_memory():
    upload, net = uploaded("x.npy", np.save), engine.Builder("abs")
    debugger = engine.Debugger(net.model(net.add("Abs", "abs", net.input("x", X.shape))))
    _, size = still_allocated(lambda: debugger.feed(read_input(upload.read(), debugger.model).arrays))
    assert size < X.nbytes / 8 and np.array_equal(debugger.tensor("abs"), X)


@pytest.mark.parametrize("large", [X, X[:1]])
def test_arrays_that_are_set_aside_are_equal_and_read_only_copies(large):
    arrays = dict(enumerate([np.ones(3, bool), large.T, np.array(2.0), np.ones((0, 2)), np.array([None])]))
    for name, copy in set_aside(arrays).items():
        np.testing.assert_array_equal(copy, arrays[name], strict=True)
        assert not copy.flags.writeable and not np.shares_memory(copy, arrays[name]) and copy.flags.aligned
