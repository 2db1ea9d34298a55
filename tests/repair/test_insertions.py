"""Fixes that change the graph, and fixes for a graph that has been changed."""

import numpy as np
import pytest

import engine
from engine.explain.explain import explain
from engine.model.surgery import Insert
from sample_models import networks
from tests import exports
from tests.explain.test_trails import mystery
from tests.repair.test_fixes import encoder_decoder, reloaded, sizes


def insertions(model):
    """The fixes that add nodes, by the operator that they add."""
    found = [fix for fix in engine.suggest(model) if isinstance(fix.edits[0], Insert)]
    for fix in found:
        assert engine.to_bytes(model.apply(fix.edits)) == engine.to_bytes(fix.model)
        assert sizes(fix.model) == sizes(model) and not engine.check(reloaded(fix.model)).diagnostics
    return {fix.edits[0].kind: fix for fix in found}


def test_skip_connections_are_padded_or_cropped_at_an_odd_size():
    found = insertions(encoder_decoder(2, 16).resize([(1, 19, 22, 1)]))
    x = np.random.default_rng(0).random((1, 19, 22, 1), "float32")
    padded, cropped = (engine.run(reloaded(found[kind].model), [x])[0] for kind in ("PadFusion", "SliceFusion"))
    assert list(found) == ["PadFusion", "SliceFusion"] and all(fix.doubts for fix in found.values())
    np.testing.assert_array_equal(padded[..., 2:], x)
    np.testing.assert_array_equal(cropped, engine.run(encoder_decoder(2, 16), [x[:, :16, :20]])[0])
    np.testing.assert_array_equal(padded[:, :16, :20], cropped)


def test_only_heights_and_widths_are_padded():
    net = engine.Builder("heads")
    model = net.model(net.add("AddFusion", "sum", net.input("a", (1, 8, 8, 8)), net.input("b", (1, 7, 8, 8))))
    assert not insertions(model)


def test_a_transpose_lets_the_model_take_channels_first_data():
    (x,) = exports.arrays("shufflenet_v2", "in")
    x = x.transpose(0, 3, 1, 2)
    fix = insertions(exports.load("shufflenet_v2").resize([x.shape]))["Transpose"]
    np.testing.assert_allclose(
        engine.run(reloaded(fix.model), [x])[0], exports.arrays("shufflenet_v2", "out")[0], atol=1e-4
    )
    assert fix.target == fix.model.inputs[0].name and fix.doubts


def test_a_cast_converts_the_side_that_loses_less():
    net = engine.Builder("mask")
    x, mask = net.input("x", (3,)), net.input("mask", (3,), "int32")
    model = net.model(net.add("AddFusion", "again", net.add("MulFusion", "masked", x, mask), mask))
    fix = insertions(model)["Cast"]
    (y,) = engine.run(reloaded(fix.model), [np.float32([0.5, 1.5, 2.5]), np.int32([1, 0, 1])])
    assert y.tolist() == [1.5, 0, 3.5] and fix.doubts


def test_only_the_inputs_of_the_wrong_type_are_cast():
    net = engine.Builder("rows")
    model = net.model(net.add("Gather", "pick", net.input("x", (3,)), net.input("rows", (1,)), axis=0))
    assert engine.run(insertions(model)["Cast"].model, [np.float32([0.5, 1.5, 2.5]), np.float32([2])])[0] == [2.5]
    net = engine.Builder("three")
    parts = [net.input(name, (1,), dtype) for name, dtype in zip("abc", ("int32", "float32", "int32"))]
    fix = insertions(net.model(net.add("Concat", "join", *parts, axis=0)))["Cast"]
    assert engine.run(fix.model, [np.int32([1]), np.float32([0.5]), np.int32([2])])[0].tolist() == [1, 0.5, 2]


@pytest.mark.parametrize(
    "surgery",
    [
        lambda model: model.insert("MaxPoolFusion", "extra", after="first", kernel_size=(2, 2), strides=(2, 2)),
        lambda model: model.replace("first", "Flatten", axis=1),
        lambda model: model.connect("join", 1, "image"),
        lambda model: model.remove("stem"),
    ],
)
def test_surgery_is_explained_and_taken_back(surgery):
    healthy = reloaded(networks.residual())
    broken = surgery(healthy)
    assert explain(broken, engine.check(broken).errors[0]).rows
    first = engine.suggest(broken)[0]
    assert not first.doubts and engine.to_bytes(broken.apply(first.edits)) == engine.to_bytes(healthy)


def test_an_inserted_node_is_mended_like_any_other():
    model = reloaded(networks.residual()).insert("Reshape", "extra", after="first", shape=(1, 10, 10, 7))
    mended = [fix.model for fix in engine.suggest(model) if len(fix.model.nodes) == len(model.nodes)]
    assert mended[0].knobs("extra")["shape"].value == (1, 10, 10, 8)


def test_an_input_that_was_cut_out_has_the_size_at_which_it_was_cut():
    part = mystery("small_unet").original.extract(inputs=["enc1"])
    (shape,) = sizes(part)
    broken = part.resize([(1, 14, *shape[2:])])
    assert f"exported for {list(shape)}" in explain(broken, engine.check(broken).errors[0]).hints[0]
    assert [shape] in [sizes(fix.model) for fix in engine.suggest(broken)]
