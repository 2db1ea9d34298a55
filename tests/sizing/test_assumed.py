"""Sizes that come from the conditions: assumed, linked and nearest ones."""

from dataclasses import replace

import numpy as np
import pytest

import engine
import sample_models
from engine.sizing.assumed import at_assumed_sizes, linked_shapes, unsettled_inputs
from engine.sizing.solving import nearest_sizes
from sample_models import layers
from tests import exports


def shapes(model):
    return [tensor.shape for tensor in model.inputs]


@pytest.mark.parametrize("name", exports.CASES)
def test_no_dynamic_export_gets_a_false_error(name):
    assert not engine.check(at_assumed_sizes(exports.load(f"{name}.dynamic"))).errors


def test_a_size_that_no_list_would_have_is_solved_for():
    net = engine.Builder("odd")
    flat = net.add("Flatten", "flat", net.input("image", (-1, -1, -1, 3)), axis=1)
    model = net.model(net.add("Reshape", "rows", flat, shape=(0, 37 * 41 * 3)))
    assert sorted(shapes(at_assumed_sizes(model))[0]) == [1, 3, 37, 41]


def test_an_error_is_not_one_of_the_assumed_sizes():
    model = exports.load("gpt2_kv.dynamic")
    last = [node for node in model.nodes if node.kind == "Softmax"][-1]
    (error,) = engine.check(at_assumed_sizes(model.edit(last.index, axis=[9]))).errors
    assert error.node_index == last.index


def broken_before_later_caches():
    name = "/net/transformer/h.2/mlp/c_proj/Gemm"
    model = exports.load("gpt2_kv.dynamic")
    return engine.load(engine.to_bytes(model.edit(name, transpose_a=True))), name


def test_a_fix_is_not_held_to_sizes_that_were_assumed_behind_the_error():
    broken, name = broken_before_later_caches()
    (edit,) = engine.suggest(at_assumed_sizes(broken))[0].edits
    assert (edit.name, edit.field, edit.after) == (name, "transpose_a", False)
    assert not engine.check(at_assumed_sizes(broken.apply([edit]))).errors


def test_a_fix_keeps_the_sizes_of_the_users_own_arrays():
    broken, _ = broken_before_later_caches()
    cache = broken.input("k5").index
    sized = at_assumed_sizes(broken).assume({cache: (1, 3, 8, 4)})
    assert not unsettled_inputs(sized)
    assert cache in unsettled_inputs(at_assumed_sizes(broken))


@pytest.mark.parametrize("past", [0, 1, 20])
def test_linked_inputs_follow_the_one_that_is_set(past):
    model = exports.load("gpt2_kv.dynamic").resize({"k0": (1, 5, 8, 4)}).resize({"k0": (1, past, 8, 4)})
    expected = [(1, 1), (1, past + 1), (1, 1), *[(1, past, 8, 4)] * 12]
    assert shapes(model.assume(linked_shapes(model))) == expected
    assert shapes(at_assumed_sizes(model)) == expected


def test_only_what_is_forced_is_linked():
    model = exports.load("bert.dynamic")
    assert linked_shapes(model) == {}
    assert linked_shapes(model.resize({"ids": (-1, 24)})) == {model.input("mask").index: (-1, 24)}
    assert linked_shapes(model.resize({"ids": (2, 24), "mask": (1, 24)})) == {}


def test_a_size_that_cannot_pass_is_still_followed():
    sized = at_assumed_sizes(exports.load("bert.dynamic").resize({"ids": (3, 600)}))
    assert shapes(sized) == [(3, 600), (3, 600)]
    assert engine.check(sized).errors


def test_the_nearest_sizes_on_both_sides():
    model = exports.load("yolo.dynamic")
    (index,) = model.input_indices
    assert nearest_sizes(model, {index: (1, 99, 128, 3)}) == [{index: (1, h, 128, 3)} for h in (96, 105)]
    assert nearest_sizes(model, {index: (2, 96, 128, 3)}) == [{index: (2, 96, 128, 3)}]


def test_the_nearest_sizes_follow_the_leading_input():
    model = exports.load("bert.dynamic")
    ids, mask = model.input_indices
    assert nearest_sizes(model, {ids: (1, 5000), mask: (1, 16)}, [ids]) == [{ids: (1, 512), mask: (1, 512)}]
    assert nearest_sizes(model, {ids: (1, 16), mask: (1, 20)}, [mask]) == [{ids: (1, 20), mask: (1, 20)}]


def test_a_model_that_fails_at_every_size_has_none():
    model = engine.load(sample_models.path("broken_axis"))
    free = model.assume({tensor.index: (-1,) * len(tensor.shape) for tensor in model.inputs})
    assert nearest_sizes(free, {tensor.index: tensor.shape for tensor in model.inputs}) == []
    assert engine.sizes(free).conditions == ["False"]


def without_stored_shapes(net, *outputs):
    model = net.model(*outputs)
    tensors = tuple(t._replace(shape=None) if t.index in model.input_indices else t for t in model.tensors)
    return engine.load(engine.to_bytes(replace(model, tensors=tensors)))


def test_an_input_with_no_stored_shape_has_an_unknown_rank():
    net = engine.Builder("open")
    gain, x = net.input("gain", ()), net.input("x", (1, 4, 4, 2))
    model = without_stored_shapes(net, layers.random_conv(net, "conv", x, 2, 3), net.add("Abs", "abs", gain))
    assert shapes(model) == [None, None]
    assert shapes(at_assumed_sizes(model)) == [(), (1, 224, 224, 2)]
    assert engine.run(model, [np.float32(2), np.ones((1, 5, 7, 2), "f4")])[0].shape == (1, 5, 7, 3)
    sizes = engine.sizes(model)
    assert sizes.outputs == [("n", "h", "w", 3), ()]
    assert "assumed to have 4 axes" in sizes.doubts[1]
    assert shapes(engine.load(engine.to_bytes(model.resize({"gain": ()})))) == [(), None]


def test_linked_inputs_follow_in_the_saved_file():
    model = exports.load("bert.dynamic").resize({"ids": (1, 9)}).resize({"ids": (2, 12)})
    assert shapes(engine.load(engine.to_bytes(model))) == [(2, 12), (2, 12)]


def test_sizes_are_assumed_after_an_edit_that_changes_what_the_axes_are_called():
    net = engine.Builder("renamed")
    y = net.add("MaxPoolFusion", "pool", net.input("x", (-1,) * 4), kernel_size=(1, 1), strides=(1, 1))
    model = net.model(net.add("Reshape", "flat", y, shape=(1, 35)))
    assert not engine.check(at_assumed_sizes(model.replace("pool", "Abs"))).errors
