import os
import sys
import time

import numpy as np
import pytest

import engine
from engine.base.progress import stage, tracked, watched
from engine.compare.references.onnx_run import Source
from engine.files.file import File
from inspector.cli import main, progress
from tests.fuzzing import uses


class Stop(Exception):
    pass


def test_inner_work_repeats_the_outer_report():
    told = []
    with watched(lambda *report: told.append(report), lambda: told.append("rest")):
        for _ in tracked("ab", "outer", 2):
            with stage("inner", 9) as advance:
                advance(5)
        list(tracked("a", "next", 1))
    outer = [(done, 2, "outer") for done in (0, 0, 0, 1, 1, 1, 2)]
    assert told == [*outer, "rest", (0, 1, "next"), (1, 1, "next"), "rest"]


def sample(name):
    return engine.load(uses.SAMPLES / f"{name}.ms")


WORK = {
    "Running": lambda: engine.run(*engine.example("Elu")),
    "Comparing": lambda: engine.compare_with(sample("chain"), sample("chain")),
    "Searching for fixes": lambda: engine.suggest(sample("broken_axis")),
    "Working round the warnings": lambda: engine.workaround(engine.example("Elu")[0]),
    "Running the ONNX source": lambda: Source(File("s", uses.other_files()["source.onnx"])).run({}, []),
}


@pytest.mark.parametrize("words", WORK)
def test_long_work_says_what_it_is_and_can_be_stopped(words):
    def stop(done, total, said):
        if said == words:
            raise Stop

    with watched(stop), pytest.raises(Stop):
        WORK[words]()


@pytest.mark.skipif(sys.platform != "linux", reason="the real runtime needs Linux")
def test_stopping_ends_the_process_that_the_real_runtime_has_forked(tmp_path):
    python, held = tmp_path / "python", tmp_path / "held"
    os.mkfifo(held)
    python.write_text(f"#!/bin/sh\n(echo up; exec sleep 600) > {held} &\nwait\n")
    python.chmod(0o700)
    pipe = os.open(held, os.O_RDONLY | os.O_NONBLOCK)

    def read():
        """None while a writer has the pipe open and is silent."""
        try:
            return os.read(pipe, 9)
        except BlockingIOError:
            return None

    def stop_once_it_is_up(*report):
        if read():
            raise Stop

    with watched(stop_once_it_is_up), pytest.raises(Stop):
        engine.RealRuntime(str(python)).ask([(sample("chain"), [np.ones(1)])])
    assert any(time.sleep(0.01) or read() == b"" for _ in range(1000))
    os.close(pipe)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")
@pytest.mark.parametrize("quiet", [0, 1000])
def test_a_terminal_gets_a_line_after_the_quiet_time_and_is_left_clean(quiet, monkeypatch):
    screen, terminal = os.openpty()
    monkeypatch.setattr(progress, "QUIET_SECONDS", quiet)
    with os.fdopen(terminal, "w") as stream, monkeypatch.context() as patched:
        patched.setattr(sys, "stderr", stream)
        assert main(["fix", str(uses.SAMPLES / "broken_axis.ms")]) in (0, 1)
        print("end", file=stream, flush=True)
        written = b""
        while b"end" not in written:
            written += os.read(screen, 10_000)
    os.close(screen)
    *lines, _ = filter(None, written.decode().rstrip().split("\r"))
    assert lines == [] if quiet else lines[0].startswith("Searching for fixes [") and lines[-1].isspace()


def test_a_pipe_gets_no_progress(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    main(["fix", str(uses.SAMPLES / "broken_axis.ms")])
    assert capsys.readouterr().err == ""
