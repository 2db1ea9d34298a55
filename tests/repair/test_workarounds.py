"""A workaround has no warning and the original's values. `test_against_runtime` runs the same ones for real."""

import numpy as np
import pytest

import engine
from engine.repair.workaround import search
from engine.repair.workaround.parts import activate, add
from engine.repair.workaround.steps import Rewrite
from tests import exports
from tests.quirks.test_builds import BUILDS, VERDICTS, models
from tests.recorded import assert_agree, groups
from tests.reference import corners

X86 = "2.0-x86"


def flagged():
    """The recorded cases that are valid by definition, and that the x86 build refuses or miscomputes."""
    cases = (case for cases in groups("operators.zip").values() for case in cases if case.row["expect"] == "flag")
    return [case for case in cases if not engine.check(case.model()).errors]


def assert_vouched(model, inputs, runtime):
    fix = engine.workaround(model, runtime)
    assert fix and not fix.doubts
    saved = engine.load(engine.to_bytes(fix.model))
    assert not engine.check(saved, runtime=runtime).warnings
    assert [y.name for y in saved.outputs] == [y.name for y in model.outputs]
    expected = engine.run(model, inputs)
    assert_agree(engine.run(saved, inputs), expected, 1 if expected[0].dtype == "int8" else 1e-4)
    return fix


def test_most_recorded_faults_have_a_way_round_that_keeps_the_values():
    cases, vouched = flagged(), 0
    for case in cases:
        fix = engine.workaround(case.model(), X86)
        if fix and not fix.doubts:
            assert_vouched(case.model(), case.numbered("in"), X86)
            vouched += 1
    assert vouched >= 0.8 * len(cases)


@pytest.mark.parametrize("precision", BUILDS)
def test_most_faults_of_the_device_alone_have_a_way_round(precision):
    runtime = BUILDS[precision]
    faulty = [models()[label] for label, verdicts in VERDICTS.items() if verdicts.get(precision, "agrees") != "agrees"]
    own = [m for m in faulty if engine.check(m, runtime=runtime).warnings and not engine.check(m, runtime=X86).warnings]
    fixes = [engine.workaround(model, runtime) for model in own]
    assert sum(bool(fix and not fix.doubts) for fix in fixes) >= 0.6 * len(own) > 20


@pytest.mark.parametrize("name, runtime", [("gpt2_kv", None), ("wav2vec2", X86)])
def test_a_dynamic_export_stays_dynamic_and_gives_its_source_at_two_sizes(name, runtime):
    model = exports.load(f"{name}.dynamic")
    fix = engine.workaround(model, runtime)
    assert not fix.doubts
    assert engine.to_bytes(model.apply(fix.edits)) == engine.to_bytes(fix.model)
    saved = engine.load(engine.to_bytes(fix.model))
    assert [x.shape for x in saved.inputs] == [x.shape for x in model.inputs]
    for recording in (name, f"{name}.new"):
        inputs = exports.arrays(recording, "in")
        assert not engine.check(saved.resize([x.shape for x in inputs]), runtime=runtime).warnings
        assert_agree(engine.run(saved, inputs), exports.arrays(recording, "out"), 2e-3)


@pytest.mark.parametrize("runtime", [X86, "2.7-arm64-float16"])
def test_group_norm_as_it_is_exported(runtime):
    assert_vouched(exports.load("style"), exports.arrays("style", "in"), runtime)


@pytest.mark.parametrize(
    "case",
    [corners.swapping(), corners.normalising(position=1), corners.blocking(16, exposed=True), corners.halving(7, 1)],
    ids=lambda case: case[0].name,
)
def test_a_pattern_of_several_nodes_is_broken_up(case):
    assert_vouched(engine.load(engine.to_bytes(case[0])), case[1], None)


@pytest.mark.parametrize("name, settings", [("HSIGMOID", {"alpha": 0.2, "beta": 0.5}), ("CELU", {"alpha": 2.0})])
def test_an_activation_of_a_later_release_is_spelt_out(name, settings):
    assert_vouched(*corners.changed("Activation", activation_type=name, **settings), None)


def enlarging(height):
    net = engine.Builder("enlarging")
    x = net.input("x", (1, height, 4, 2))
    cubic = {"method": "CUBIC", "coordinate_transform_mode": "HALF_PIXEL", "cubic_coeff": -0.75}
    return net.model(net.add("Resize", "up", x, [2.0, 2.0], **cubic))


def test_a_table_is_vouched_for_at_a_fixed_size_and_doubted_in_a_dynamic_model():
    assert not engine.workaround(enlarging(4)).doubts
    (doubt,) = engine.workaround(enlarging(-1)).doubts
    assert "up would be right only at the input sizes" in doubt
    assert search.work_round(enlarging(-1), vouched=True).fix is None


@pytest.mark.parametrize("kind, names", [("AddFusion", "ab"), ("ArgMaxFusion", "x"), ("Less", "ab")])
def test_a_narrower_type_is_a_doubt(kind, names):
    (doubt,) = engine.workaround(corners.typed(kind, "int64", *names)[0]).doubts
    assert "only for small integers" in doubt


def test_a_rewrite_that_changes_the_values_is_not_offered(monkeypatch):
    model, _ = engine.example("Elu")
    nearly = Rewrite(object, "spoil {}", lambda s: add(elu(s), 1e-3))
    monkeypatch.setattr(search, "REWRITES", [nearly])
    assert engine.workaround(model) is None
    monkeypatch.setattr(search, "REWRITES", [nearly._replace(make=lambda s: add(elu(s), 0.0))])
    assert engine.workaround(model)


def elu(s):
    return activate(s.x, "ELU", alpha=1.0)


def test_warnings_that_stay_are_doubts():
    net = engine.Builder("two")
    x = net.add("Elu", "elu", net.input("x", (2, 3)), alpha=1.0)
    model = net.model(net.add("FakeQuantWithMinMaxVars", "rounded", x, -1.0, 1.0, num_bits=8))
    fix = engine.workaround(model)
    assert fix.description == "Use another operator for elu"
    assert fix.doubts == ("No rewrite gets round fake-quant-kernel at rounded.",)


def test_there_is_none_for_a_healthy_model_another_build_or_a_broken_model():
    assert engine.workaround(engine.example("Abs")[0]) is None
    assert engine.workaround(engine.example("GroupNormFusion")[0].resize([(1, 1, 3, 5)])) is None
    assert engine.workaround(engine.example("IsFinite")[0], X86) is None


def test_nodes_that_share_a_name_are_each_rewritten():
    net = engine.Builder("twins")
    x = net.add("Activation", "twin", net.input("x", (5,)), activation_type="SOFTSIGN")
    model = net.model(net.add("Activation", "twin", x, activation_type="FAST_GELU"))
    assert_vouched(model, [np.linspace(-3, 3, 5, dtype="float32")], None)


def test_a_node_inside_a_loop_is_rewritten():
    case = next(case for case in groups("quirks.zip")["sample-halving_loop"] if "ReduceSumSquare" in case.row["note"])
    assert_vouched(case.model(), case.numbered("in"), X86)


def test_a_warning_that_a_rewrite_brings_to_another_node_is_worked_round_too():
    model, inputs = corners.mixed_labels(shape_by="Gather")
    model = model.insert("AddFusion", "more", np.int32([0, 1]), after="front")
    model = model.insert("DivFusion", "part", np.int32([1, 2]), after="more")
    model = engine.load(engine.to_bytes(model.insert("MulFusion", "again", np.int32([1, 2]), after="part")))
    assert {found.node for found in engine.check(model).warnings} == {"part"}
    fix = assert_vouched(model, inputs, X86)  # its Casts keep the runtime from inferring the shapes on loading
    assert fix.model.node("conv").inputs != model.node("conv").inputs


def test_a_resize_whose_size_comes_as_data_has_no_false_warning_to_work_round():
    net = engine.Builder("sized_by_data")
    x, size = net.input("x", (1, 4, 4, 1)), net.input("size", (2,), "int32")
    model = net.model(net.add("Resize", "up", x, size, method="NEAREST"))
    assert not engine.check(model).warnings and engine.workaround(model) is None
