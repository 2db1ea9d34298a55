"""The real MindSpore Lite runtime and converter, which are installed on first use into an environment of their own."""

import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from engine.compare.runtime.driver import Answer, Job, RealRuntime

_HERE = Path(__file__).parent


@cache
def python() -> str:
    return subprocess.check_output(["bash", _HERE / "install.sh"], text=True).strip()


def ask(jobs: Sequence[Job], repeat: int = 1, seconds: int = 60, threads: int = 1) -> list[Answer]:
    return RealRuntime(python(), seconds, threads).ask(jobs, repeat)


def timed(job: Job, repeat: int = 5, threads: int = 1) -> Answer:
    """The best of three processes."""
    answers = ask([job] * 3, repeat, threads=threads)
    if refusals := [answer for answer in answers if answer.verdict != "ok"]:
        raise RuntimeError(f"The real runtime {refusals[0].verdict} {job[0]}: {refusals[0].log}")
    return answers[0]._replace(load_ms=min(a.load_ms for a in answers), run_ms=min(a.run_ms for a in answers))


def convert(source: Path, target: Path, config: str = "") -> None:
    """Convert an ONNX file. `config` is the text of the converter's config file."""
    with TemporaryDirectory(dir=target.parent) as scratch:
        settings = Path(scratch, "converter.cfg")
        made = Path(scratch, "model.ms")
        settings.write_text(config)
        words = [source, made.with_suffix(""), settings if config else ""]
        done = subprocess.run([python(), _HERE / "converter.py", *map(str, words)], capture_output=True, text=True)
        if not made.exists():
            raise RuntimeError(f"{source} did not convert:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        made.chmod(0o644)
        made.replace(target)


def departure(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> float:
    """The largest difference as a share of its output's largest value. Infinite if shapes, types or NaNs differ."""
    if [(x.shape, x.dtype) for x in ours] != [(x.shape, x.dtype) for x in theirs]:
        return np.inf
    shares = [0.0]
    for x, y in zip(ours, theirs):
        finite = np.isfinite(x) & np.isfinite(y)
        if not np.array_equal(x[~finite], y[~finite], equal_nan=True):
            return np.inf
        x = x[finite].astype("f8")
        y = y[finite].astype("f8")
        shares.append(abs(x - y).max(initial=0) / (abs(y).max(initial=0) or 1))
    return float(max(shares))
