import os
import signal
import subprocess
import sys

import pytest

from engine.base import atomic

KILLED = """
import os, runpy, signal, sys, types
sys.modules["engine.base.errors"] = types.SimpleNamespace(UsageError=ValueError)  # spares importing the engine
with runpy.run_path(sys.argv[1])["replacing"](sys.argv[2]) as file:
    file.write(b"secret")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_killed_writer_leaves_nothing(tmp_path):
    (path := tmp_path / "model.ms").write_bytes(b"old")
    assert subprocess.run([sys.executable, "-c", KILLED, atomic.__file__, path]).returncode == -signal.SIGKILL
    assert [*tmp_path.iterdir()] == [path] and path.read_bytes() == b"old"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
@pytest.mark.parametrize("nameless", [True, False])
def test_a_file_is_replaced_whole_and_keeps_its_mode(tmp_path, monkeypatch, nameless):
    if not nameless:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    (path := tmp_path / "model.ms").write_bytes(b"old")
    path.chmod(0o662)
    with pytest.raises(KeyboardInterrupt), atomic.replacing(path) as file:
        assert all(entry.name.startswith("model.ms") for entry in tmp_path.iterdir())
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    with atomic.replacing(path) as file:
        file.write(b"new")
    assert [*tmp_path.iterdir()] == [path] and (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o662)
