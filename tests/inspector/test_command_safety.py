"""Commands destroy no model, leave nothing behind, and end with a status that says what happened."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import engine
import sample_models
from inspector.cli import main
from tests.saving.test_saving import built, with_external_weights

CROP = str(sample_models.path("crop"))
RESULTS = {
    "run": ["run", "net.ms", "--random", "--out"],
    "check": ["check", "net.ms", "--html"],
    "compare": ["compare", "net.ms", "--random", "--other", "net.ms", "--csv"],
}
SAVE = ["edit", "net.ms", "--force", "--out"]
WEIGHTS_AND_SOURCES = ["weights.bin", "other.msw", "renamed-weights", "link.npz", "net.onnx"]
posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals and pipes")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    engine.save(built(), "net.ms")
    with_external_weights(tmp_path / "net.ms")
    shutil.copy(CROP, "other.ms")
    shutil.copy(CROP, "renamed-model")
    Path("encrypted.ms").write_bytes(b"\xd8\x5e\x3a\x7f....")
    Path("other.msw").write_bytes(b"weights")
    Path("renamed-weights").write_bytes(b"\x78\x56\x34\x12" + bytes(4096))
    Path("link.npz").hardlink_to("weights.bin")
    Path("net.onnx").write_bytes(b"\x08\x07\x12")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("command", RESULTS)
def test_a_result_replaces_an_earlier_result_but_no_model_or_weights(folder, command, capsys):
    before = contents(folder)
    for target in ("net.ms", "other.ms", "renamed-model", "encrypted.ms", *WEIGHTS_AND_SOURCES):
        assert main([*RESULTS[command], target]) == 2
        assert f"error: {target} " in capsys.readouterr().err
    assert contents(folder) == before
    Path("result").write_text("earlier")
    assert main([*RESULTS[command], "result"]) == 0
    assert Path("result").read_bytes() != b"earlier"


def test_force_replaces_a_model_but_no_weights(folder):
    before = contents(folder)
    for target in WEIGHTS_AND_SOURCES:
        assert main([*SAVE, target]) == 2
    assert contents(folder) == before
    assert main([*SAVE, "other.ms"]) == 0
    assert Path("other.ms").read_bytes() != before["other.ms"]


def start(*words, prelude="pass", environment=(), **streams):
    code = f"import sys; from inspector.cli import main; {prelude}; sys.exit(main())"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | dict(environment)
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-c", code, *map(str, words)], env=environment, text=True, **streams)


def ended(process):
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_during_a_write_keeps_the_old_file_and_leaves_no_other(tmp_path, name):
    number, out = getattr(signal, name), tmp_path / "all.npz"
    out.write_bytes(b"earlier")
    stall = (
        f"import os, signal, time; signal.signal({number:d}, signal.SIG_DFL);"
        "os.fsync = lambda _: (print('writing', flush=True), time.sleep(60))"
    )
    process = start("run", CROP, "--random", "--all", "--out", out, prelude=stall)
    assert process.stdout.readline() == "writing\n"
    assert len(contents(tmp_path)) == (1 if sys.platform == "linux" else 2)  # there the new file has no name yet
    process.send_signal(number)
    assert ended(process) == (-number, "")
    assert contents(tmp_path) == {"all.npz": b"earlier"}


@posix
@pytest.mark.parametrize("words", [["check", CROP], ["check", CROP, "--json"], ["--help"]])
def test_a_closed_pipe_ends_quietly(words):
    reader, writer = os.pipe()
    os.close(reader)
    process = start(*words, stdout=writer, environment={"PYTHONUNBUFFERED": ""})
    os.close(writer)
    assert ended(process) == (141, "")


@posix
def test_a_full_disk_is_no_fault_of_the_model(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8)); sys.dont_write_bytecode = True"
    status, errors = ended(start("run", CROP, "--random", "--out", tmp_path / "y.npz", prelude=full))
    assert (status, errors.count("\n"), contents(tmp_path)) == (2, 1, {})
    assert "cannot be written" in errors
    with (tmp_path / "printed").open("w") as printed:
        status, errors = ended(start("check", CROP, prelude=full, stdout=printed))
        assert (status, errors) == (2, "error: Reading or writing a stream failed: File too large.\n")
        assert ended(start("check", CROP, prelude=full, stdout=printed, stderr=printed))[0] == 2


@pytest.mark.parametrize("words", [["check", CROP], ["--no-browser"]])
def test_a_memory_budget_that_is_no_number_is_refused(words):
    status, errors = ended(start(*words, environment={"SPORESCOPE_MEMORY_MB": "4G"}))
    assert (status, errors.count("\n")) == (2, 1)
    assert "SPORESCOPE_MEMORY_MB" in errors and "'4G'" in errors


def test_a_bug_has_a_status_of_its_own():
    status, errors = ended(start("check", CROP, prelude="import inspector.cli.check as c; c.main = lambda _: 1 / 0"))
    assert status == 3 and "ZeroDivisionError" in errors
