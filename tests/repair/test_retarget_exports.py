"""Real exports, moved to the size of a fresh export of the same weights, whose outputs onnxruntime gave."""

import numpy as np
import pytest

import engine
from engine.sizing.baked.pins import pins
from tests import exports

MOVABLE = ["shufflenet_v2", "segformer", "vit_opset17", "whisper_encoder", "wav2vec2", "crnn", "gpt2_kv"]


def shapes(stem):
    return [x.shape for x in exports.arrays(stem, "in")]


def freed(name):
    return [tuple(a if a == b else -1 for a, b in zip(*pair)) for pair in zip(shapes(name), shapes(f"{name}.new"))]


def stale(model):
    return [found for found in engine.check(model).diagnostics if found.rule == "baked-size"]


def assert_gives(model, stem):
    outputs = engine.run(engine.load(engine.to_bytes(model)), exports.arrays(stem, "in"))
    for ours, theirs in zip(outputs, exports.arrays(stem, "device") or exports.arrays(stem, "out"), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-3 * np.abs(theirs).max(), strict=True)


@pytest.mark.parametrize("name", MOVABLE)
def test_a_new_size_gives_what_a_fresh_export_gives(name):
    model = exports.load(name)
    fix = engine.retarget(model, shapes(f"{name}.new"))
    assert not fix.doubts and not stale(fix.model)
    assert_gives(fix.model, f"{name}.new")
    assert engine.to_bytes(model.apply(fix.edits)) == engine.to_bytes(fix.model)


@pytest.mark.parametrize("name", MOVABLE)
def test_a_freed_model_serves_both_sizes(name):
    fix = engine.retarget(exports.load(name), freed(name))
    assert not fix.doubts and not stale(fix.model) and not stale(fix.model.resize(shapes(f"{name}.new")))
    assert [tensor.shape for tensor in fix.model.inputs] == freed(name)
    assert_gives(fix.model, name)
    assert_gives(fix.model, f"{name}.new")


def test_a_freed_model_agrees_with_the_dynamic_export_at_random_sizes():
    model, dynamic = (
        engine.retarget(exports.load("segformer"), [(-1, -1, -1, 3)]).model,
        exports.load("segformer.dynamic"),
    )
    random = np.random.default_rng(0)
    for _ in range(3):
        x = random.random((random.integers(1, 3), *random.integers(33, 80, 2), 3), "float32")
        np.testing.assert_allclose(engine.run(model, [x])[0], engine.run(dynamic, [x])[0], atol=1e-4)


def test_a_model_can_be_moved_again_and_after_a_plain_resize():
    model, new = exports.load("shufflenet_v2"), shapes("shufflenet_v2.new")
    for start in (
        engine.retarget(model, [(2, 64, 64, 3)]).model,
        engine.retarget(model, [(1, -1, -1, 3)]).model,
        model.resize(new),
        model.resize([(1, -1, -1, 3)]),
    ):
        fix = engine.retarget(start, new)
        assert not fix.doubts
        assert_gives(start.apply(fix.edits), "shufflenet_v2.new")


def test_inputs_that_are_left_out_follow():
    fix = engine.retarget(exports.load("gpt2_kv"), {"mask": (1, 32)})
    assert [tensor.shape for tensor in fix.model.inputs] == shapes("gpt2_kv.new")
    assert engine.retarget(exports.load("bert"), {"ids": (3, 16)}).model.input("mask").shape == (3, 16)
    assert engine.retarget(exports.load("bert.dynamic"), {"ids": (2, 7)}).model.input("mask").shape == (2, 7)


@pytest.mark.parametrize(("name", "table"), [("bert", (1, 16, 32)), ("yolo", (1, 2, 240))])
def test_a_table_is_named_even_where_the_new_size_fits_it(name, table):
    model = exports.load(name)
    for wanted in (shapes(f"{name}.new"), freed(name)):
        with pytest.raises(engine.ModelError, match="exported again") as refusal:
            engine.retarget(model, wanted)
        first = refusal.value.diagnostics[0]
        constant = model.tensors[first.facts["constant"]]
        assert (first.rule, constant.shape) == ("baked-size", table) and constant.name in first.message


def test_adaptive_pooling_is_doubted():
    fix = engine.retarget(exports.load("pspnet"), [(1, 192, 192, 3)])
    assert len(fix.doubts) == 2 and all("AveragePool" in doubt for doubt in fix.doubts)


@pytest.mark.parametrize(
    ("name", "shape", "kind"),
    [
        ("yolo", (1, 128, 96, 3), "AddFusion"),
        ("pspnet", (1, 90, 90, 3), "Resize"),
        ("shufflenet_v2", (1, -1, -1, 3), "Reshape"),
        ("whisper_encoder", (2, 80, 100), "Reshape"),
    ],
)
def test_a_plain_resize_does_not_pass_in_silence(name, shape, kind):
    model = exports.load(name).resize([shape])
    first = stale(model)[0]
    assert (first.severity, model.nodes[first.node_index].kind) == ("warning", kind)
    assert first in engine.check(model, runtime="2.0-x86").nodes[first.node_index].diagnostics


@pytest.mark.parametrize("name", ["crnn", "hifigan"])
def test_a_model_that_is_independent_of_its_size_gets_nothing(name):
    model = exports.load(name)
    assert not stale(model.resize(shapes(f"{name}.new"))) and not stale(model.resize(freed(name)))
    assert len(engine.retarget(model, shapes(f"{name}.new")).edits) == 1


def test_what_pins_a_model_is_listed_with_the_immovable_first():
    model = exports.load("bert")
    first, *others = pins(model)
    assert not first.movable and "position_embeddings" in model.tensors[first.constant].name
    reshapes = {node.index for node in model.nodes if node.kind == "Reshape"}
    assert reshapes <= {pin.node_index for pin in others if pin.movable}
    assert not pins(exports.load("shufflenet_v2.dynamic"))


@pytest.mark.parametrize(
    "wanted", [[(96, 96, 3)], [(1, 0, 96, 3)], [(1, -2, 96, 3)], {}, {"nothing": (1, 8, 8, 3)}, []]
)
def test_shapes_that_make_no_sense_are_refused(wanted):
    with pytest.raises(engine.UsageError):
        engine.retarget(exports.load("shufflenet_v2"), wanted)
