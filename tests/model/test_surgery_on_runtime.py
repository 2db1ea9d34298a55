"""The real runtime runs the files that random surgery saves, and gives the engine's values.

SPORESCOPE_RUNTIME=1 pytest tests/model/test_surgery_on_runtime.py
"""

from random import Random

import numpy as np
import pytest

import engine
from benchmarks import runtime
from tests import exports
from tests.model.random_edits import SURGERY, edited
from tests.recorded import assert_agree, groups
from tests.test_against_runtime import COUNT, SEED, pytestmark  # noqa: F401

EXPORTS = [name for name, case in exports.CASES.items() if case["runtime"] == "agrees" and name != "pspnet"]
# Branches, loops and int8
NETWORKS = [case for case in groups("networks.zip")["networks"] if case.row["name"] in ("010", "012", "013", "027")]


def surgery_jobs(model, inputs, random, count):
    """Models with no new error or warning, each with inputs. A cut gets the values that the whole model had there."""

    def findings(model):
        return {(d.node, d.rule) for d in engine.check(model, runtime="2.0-x86").diagnostics if d.severity != "info"}

    model = model.resize([x.shape for x in inputs])
    whole, known = engine.Debugger(model, inputs), findings(model)
    whole.run()
    for _ in range(count):
        result = edited(model, random, random.randint(1, 8), SURGERY, lambda trial: findings(trial) <= known)
        reached = [x.index for x in result.inputs if x.index < len(model.tensors) and whole.peek(x.index) is not None]
        debugger = engine.Debugger(result, {index: whole.peek(index) for index in reached})
        yield result, [np.array(debugger.tensor(x.index), order="C") for x in result.inputs]


def assert_runtime_agrees(jobs, tolerance):
    assert any(model.edits for model, _ in jobs)
    for (model, inputs), answer in zip(jobs, runtime.ask(jobs, seconds=10)):
        assert answer.verdict == "ok", (answer.log, model.edits)
        for ours, theirs in zip(engine.run(model, inputs), answer.outputs, strict=True):
            assert_agree([ours], [theirs], 2 if ours.dtype == np.int8 else tolerance)


@pytest.mark.parametrize("name", EXPORTS)
def test_exports(name):
    jobs = surgery_jobs(exports.load(name), exports.arrays(name, "in"), Random(SEED), COUNT)
    assert_runtime_agrees(list(jobs), 1e-3)


@pytest.mark.parametrize("case", NETWORKS, ids=lambda case: case.label)
def test_networks(case):
    jobs = surgery_jobs(engine.load(case.content), case.numbered("in"), Random(SEED), COUNT)
    assert_runtime_agrees(list(jobs), max(case.row["tolerance"], 1e-3))
