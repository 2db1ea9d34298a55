"""Which events on disk count as a change of an open model's file."""

import mmap
import os
import time

import numpy as np
import pytest

import engine
from engine.format.source import Source

SMALL, LARGE = 16, 1024  # sides of a weight: a file that is checksummed whole, and one that is sampled


def opened(folder, side):
    net, path = engine.Builder("dense"), folder / "dense.ms"
    weights = np.arange(side * side, dtype="f4").reshape(side, side)
    engine.save(net.model(net.add("MatMulFusion", "dense", net.input("x", (1, side)), weights)), path)
    model = engine.load(path)
    time.sleep(0.02)  # file times move in ticks
    return model, path


def overwrite_keeping_times(path, count):
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(file.read().index(np.float32(100).tobytes() + np.float32(101).tobytes()))
        file.write(np.full(count, -1, "f4").tobytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


@pytest.mark.parametrize("side", [SMALL, LARGE])
def test_new_permissions_and_links_are_no_change(tmp_path, side):
    model, path = opened(tmp_path, side)
    content, link = path.read_bytes(), tmp_path / "link.ms"
    for event in (lambda: path.chmod(0o400), lambda: link.hardlink_to(path), link.unlink, lambda: path.chmod(0o644)):
        event()
        assert not model.source.changed()
        assert engine.to_bytes(model) == content
        time.sleep(0.02)


@pytest.mark.parametrize("side", [SMALL, LARGE])
@pytest.mark.parametrize("with_chmod", [False, True])
def test_an_overwrite_that_keeps_the_times_is_a_change(tmp_path, side, with_chmod):
    model, path = opened(tmp_path, side)
    overwrite_keeping_times(path, side * side // 2 if with_chmod else 1)
    if with_chmod:
        path.chmod(0o600)
    assert model.source.changed()
    with pytest.raises(engine.ModelFileError, match="changed on disk"):
        engine.to_bytes(model)


def test_a_watched_file_changes_only_with_its_contents(tmp_path):
    model, path = opened(tmp_path, LARGE)
    model.source.watch_every_byte()
    path.chmod(path.stat().st_mode)
    assert not model.source.changed()
    time.sleep(0.02)
    with path.open("r+b") as file:
        before = path.stat()
        file.seek(before.st_size // 64)  # between two sampled blocks
        file.write(b"\xff")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    path.chmod(0o600)
    assert model.source.changed()


def test_mapped_bytes_are_a_source_like_any_others():
    content = mmap.mmap(-1, 6)
    content[:] = b"abcdef"
    source = Source(content, "upload.ms")
    assert (source.read(2, 3).tobytes(), source.name, source.changed()) == (b"cde", "upload.ms", False)
