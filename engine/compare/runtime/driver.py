"""Runs models on the real runtime, through any Python that has `mindspore_lite`."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

import numpy as np

from engine.base.errors import UsageError
from engine.base.progress import PULSE_SECONDS, stage
from engine.model.model import Model
from engine.saving.save import save

PYTHON_VARIABLE = "SPORESCOPE_RUNTIME_PYTHON"
_START_SECONDS = 60  # for Python and the runtime to load

Job = tuple[Path | Model, Sequence[np.ndarray]]  # a model and its inputs, to which the runtime resizes it


class Answer(NamedTuple):
    verdict: Literal["ok", "rejected", "crashed"]
    log: str  # its first error
    outputs: list[np.ndarray]
    load_ms: float = np.nan
    run_ms: float = np.nan  # the fastest

    @property
    def hangs(self) -> bool:
        return self.verdict == "crashed" and self.log.startswith("It hangs")


class RealRuntime(NamedTuple):
    python: str
    seconds: int = 60  # a model that takes longer counts as a crash
    threads: int = 1

    @staticmethod
    def configured() -> "RealRuntime | None":
        """The one that the environment names."""
        python = os.environ.get(PYTHON_VARIABLE)
        return RealRuntime(python) if python else None

    def ask(self, jobs: Sequence[Job], repeat: int = 1) -> list[Answer]:
        with TemporaryDirectory() as scratch:
            paths: list[Path] = []
            for number, (model, inputs) in enumerate(jobs):
                saved, given, results = (Path(scratch, f"{number}.{end}") for end in ("ms", "in.npz", "out.npz"))
                if isinstance(model, Model):
                    save(model, saved)
                np.savez(given, *(np.asarray(x, order="C") for x in inputs))  # the runtime ignores strides
                paths += [model if isinstance(model, Path) else saved, given, results]
            rows = self._predict(list(map(str, [self.seconds, self.threads, repeat, *paths])), len(jobs))
            return [
                Answer(**row, outputs=arrays_in(results) if row["verdict"] == "ok" else [])
                for row, results in zip(map(json.loads, rows), paths[2::3], strict=True)
            ]

    def _predict(self, arguments: list[str], count: int) -> list[str]:
        command = [self.python, str(Path(__file__).with_name("predictor.py")), *arguments]
        try:
            seconds = _START_SECONDS + count * self.seconds
            done = _completed(command, seconds)
        except OSError as error:
            raise UsageError(f"{self.python} cannot be started: {error.strerror}.") from error
        except subprocess.TimeoutExpired as error:
            raise UsageError(f"{self.python} gives no answer in {seconds} s.") from error
        rows = [line for line in done.stdout.splitlines() if line.startswith('{"')]
        if len(rows) != count:
            cause = "".join(done.stderr.strip().splitlines()[-1:]) or f"exit status {done.returncode}"
            raise UsageError(f"{self.python} cannot run the real runtime ({cause}): name a Python with mindspore_lite.")
        return rows


def _completed(command: list[str], seconds: int) -> subprocess.CompletedProcess[str]:
    """As `subprocess.run`, but it can be stopped, which also ends the process that has been forked for a model."""
    pipe = subprocess.PIPE
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, errors="replace", start_new_session=True)
    with process:
        try:
            with stage("Waiting for the real runtime", seconds) as advance:
                while (waited := time.monotonic() - started) < seconds:
                    advance(int(waited))
                    with suppress(subprocess.TimeoutExpired):
                        streams = process.communicate(timeout=PULSE_SECONDS)
                        return subprocess.CompletedProcess(command, process.returncode, *streams)
            raise subprocess.TimeoutExpired(command, seconds)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def arrays_in(path: Path) -> list[np.ndarray]:
    with np.load(path) as stored:
        return list(stored.values())
