"""The real runtime runs what the Learn page's download button gives, and computes what the page shows.

SPORESCOPE_RUNTIME=1 pytest tests/teaching/test_on_runtime.py
"""

from dataclasses import replace

import numpy as np
import pytest

import engine
from benchmarks import runtime
from engine.teaching.download import as_file
from engine.teaching.lessons import lessons
from engine.teaching.playground import Playground
from engine.teaching.presets import cases_of, presets
from engine.teaching.setup import Setup
from tests.test_against_runtime import pytestmark  # noqa: F401


def working_cases(topics):
    """Without empty results, which crash the runtime's Python binding when it reads them."""
    cases = (case for topic in topics for case in cases_of(topic) if not case.breaks and 0 not in case.gives)
    return {f"{case.topic}: {case.title}": case.setup for case in cases}


def agrees(playground, answer):
    """The spare output of an example with no input comes last. Random values can agree only in shape."""
    ours = engine.run(playground.model, playground.inputs)
    if answer.verdict != "ok" or [y.size for y in ours] != [y.size for y in answer.outputs[: len(ours)]]:
        return False
    if any(resolved.op.random for resolved in playground.debugger.report.nodes.values() if resolved.op):
        return True
    return all(np.allclose(a.ravel(), b.ravel(), 1e-3, 1e-4, equal_nan=True) for a, b in zip(ours, answer.outputs))


def departures(setups, folder):
    """Those that the runtime does not reproduce, each with whether it has a warning or a note on that runtime."""
    playgrounds = {name: Playground(replace(setup, float16=False)) for name, setup in setups.items()}  # x86 has none
    jobs = []
    for number, playground in enumerate(playgrounds.values()):
        file = folder / f"{number}.ms"
        file.write_bytes(as_file(playground.model))
        jobs.append((file, playground.inputs or [np.zeros(1, np.float32)]))
    answers = runtime.ask(jobs, seconds=10)
    return {
        name: any("2.0-x86" in found.runtimes for found in playground.debugger.report.diagnostics)
        for (name, playground), answer in zip(playgrounds.items(), answers, strict=True)
        if not agrees(playground, answer)
    }


def test_every_working_case_of_every_lesson(tmp_path):
    assert not departures(working_cases(lessons()), tmp_path)


@pytest.mark.parametrize("group", ["examples", "cases"])
def test_an_example_agrees_or_has_a_warning(group, tmp_path):
    setups = working_cases(presets()) if group == "cases" else {kind: Setup.of(kind) for kind in engine.operators()}
    found = departures(setups, tmp_path)
    print(f"{len(setups) - len(found)} of {len(setups)} agree; the others: {', '.join(found)}")
    assert not [name for name, warned in found.items() if not warned]
    assert len(found) < len(setups) / 3
