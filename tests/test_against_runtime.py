"""Holds the engine to the real runtime on freshly generated models. The runtime is installed on first use.

    SPORESCOPE_RUNTIME=1 pytest tests/test_against_runtime.py

SPORESCOPE_SEED chooses other models, and SPORESCOPE_CASES how many there are per operator and per sample.
SPORESCOPE_RECORD=tests/data/NAME.zip writes them to a new archive, which the ordinary tests then hold the engine to.
Record without `-n`, since workers would all write to the one file.
"""

import os

import pytest

import engine
import sample_models
from benchmarks import runtime
from tests import exports
from tests.recorded import assert_agree, assert_conforms
from tests.reference import corners, edges, fresh
from tests.repair.test_workarounds import flagged

pytestmark = pytest.mark.skipif(os.environ.get("SPORESCOPE_RUNTIME") != "1", reason="set SPORESCOPE_RUNTIME=1")

SEED, COUNT = int(os.environ.get("SPORESCOPE_SEED", 0)), int(os.environ.get("SPORESCOPE_CASES", 8))


def assert_same_or_flagged(models):
    assert models
    faults, recordable = [], []
    for case in fresh.cases(models):
        found = engine.check(case.model(), runtime="2.0-x86").diagnostics
        severities = {d.severity for d in found if case.row.get("node", d.node) == d.node}
        if case.row["expect"] == "flag" and not severities:
            faults.append(f"{case.label}: {case.row['note']}")
        # An archive cannot say that a departure only has a note, or that these inputs escaped one with a warning.
        elif ("warning" in severities) == (case.row["expect"] == "flag"):
            if case.row["expect"] == "flag":  # the engine's own view, to be read against the note before it is kept
                here = (d for d in found if case.row.get("node", d.node) == d.node)
                case.row["rules"] = sorted({d.rule for d in here if d.severity != "info"})
            assert_conforms(case)
            recordable.append(case)
    assert not faults, "\n".join(["The runtime differs, and the engine says nothing:", *faults])
    if recordable and (archive := os.environ.get("SPORESCOPE_RECORD")):
        fresh.record(archive, recordable)


@pytest.mark.parametrize("kind", engine.operators())
def test_operator(kind):
    assert_same_or_flagged(fresh.from_example(kind, COUNT, SEED))


@pytest.mark.parametrize("name", sample_models.stories())
def test_sample(name):
    models = fresh.from_sample(name, COUNT, SEED)
    if not models:
        model = engine.load(sample_models.path(name))
        (answer,) = runtime.ask([(model, fresh.inputs_for(model, SEED))])
        assert answer.verdict != "ok", "The engine refuses a sample that the runtime runs."
        return
    assert_same_or_flagged(models)


@pytest.mark.parametrize("group", [edges, corners], ids=["edges", "corners"])
def test_warnings_are_exactly_where_the_runtime_differs(group):
    rules, models = zip(*group.fresh())
    verdicts = zip(rules, fresh.cases(models), strict=True)
    assert not [case.row["note"] for rule, case in verdicts if bool(rule) != (case.row["expect"] == "flag")]
    assert_same_or_flagged(models)


def test_the_runtime_computes_each_vouched_workaround_rightly():
    cases = [(case.model(), case.numbered("in")) for case in flagged()]
    cases += [(exports.load(name), exports.arrays(name, "in")) for name in ("gpt2_kv", "style", "wav2vec2")]
    for name in ("gpt2_kv", "wav2vec2"):
        cases += [(exports.load(f"{name}.dynamic"), exports.arrays(size, "in")) for size in (name, f"{name}.new")]
    fixes = [(model, engine.workaround(model, "2.0-x86"), inputs) for model, inputs in cases]
    vouched = [(model, fix, inputs) for model, fix, inputs in fixes if fix and not fix.doubts]
    answers = runtime.ask([(fix.model, inputs) for _, fix, inputs in vouched], seconds=10)
    for (model, fix, inputs), answer in zip(vouched, answers, strict=True):
        assert answer.verdict == "ok", f"{fix.description}: {answer.log}"
        expected = engine.run(model, inputs)
        assert_agree(answer.outputs, expected, 2 if expected[0].dtype == "int8" else 2e-3)
