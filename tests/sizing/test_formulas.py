"""Formulas and conditions against ordinary checks and runs at other sizes."""

import random

import numpy as np
import pytest

import engine
from engine.base import limits
from engine.ops.movement.grow import TileFusion
from engine.sizing.formulas import dynamic_shape
from sample_models import layers
from tests import exports
from tests.sizing.holding import checked, foretold, near

# Their results are lists, or are as long as the data says, so that not even a rank is derived.
NO_RANK = {"SparseSegmentSum", "TensorListReserve", "TensorListSetItem"}


def words(model):
    return [rule.words for rule in engine.sizes(model).rules]


def ran(model, shapes):
    try:
        return [y.shape for y in engine.run(model, [np.ones(s, x.dtype) for s, x in zip(shapes, model.inputs)])]
    except engine.ModelError:
        return None


@pytest.mark.parametrize("kind", sorted(set(engine.operators()) - NO_RANK))
def test_every_operator_with_every_axis_dynamic(kind):
    model, arrays = engine.example(kind)
    known = [array.shape for array in arrays]
    model = model.resize([(-1,) * len(shape) for shape in known])
    sizes = engine.sizes(model)
    of_rank = [doubt for doubt in sizes.doubts if "other ranks" in doubt]
    assert of_rank or not sizes.doubts
    for shapes in [known, *(near(model, known, random.Random(kind), 12) if any(known) else ())]:
        told, actual = foretold(sizes, shapes), checked(model, shapes)
        if told is None and of_rank:
            continue
        assert (told is None) == (actual is None), shapes
        assert all(shape in (None, formulas) for formulas, shape in zip(told or (), actual or ())), shapes


@pytest.mark.parametrize("name", [name for name, case in exports.CASES.items() if name != "pspnet"])
def test_real_exports(name):
    model, known = exports.load(f"{name}.dynamic"), [x.shape for x in exports.arrays(name, "in")]
    sizes = engine.sizes(model)
    assert not sizes.doubts
    assert foretold(sizes, known) == [y.shape for y in exports.arrays(name, "out")]
    if name != "style":  # which has no recording at another size
        new = [[x.shape for x in exports.arrays(f"{name}.new", prefix)] for prefix in ("in", "out")]
        assert foretold(sizes, new[0]) == new[1]
    for shapes in near(model, known, random.Random(name), 8):
        assert foretold(sizes, shapes) == checked(model, shapes), shapes


def test_conditions_in_words_with_their_nodes():
    yolo = exports.load("yolo.dynamic")
    (rule,) = engine.sizes(yolo).rules
    assert rule.words == "height and width: 16k - 7 to 16k"
    assert {yolo.nodes[index].kind for index in rule.nodes} == {"Concat"}
    assert words(exports.load("bert.dynamic"))[0] == "ids: at most 512 tokens"
    assert words(exports.load("gpt2_kv.dynamic"))[1].startswith("mask is one longer than k0, k1, k2 and 3 more")
    assert engine.sizes(exports.load("wav2vec2.dynamic")).conditions == ["wave_1 >= 400"]


def random_layer(net, name, x, earlier, pick):
    def pair(low, high):
        return pick.randint(low, high), pick.randint(low, high)

    def measured(tensor):
        return net.add("Gather", f"{name}_hw", net.add("Shape", f"{name}_shape", tensor), np.int32([1, 2]), axis=0)

    def window():
        return {"pad_mode": pick.choice(["PAD", "PAD", "SAME", "VALID"])}

    match pick.randrange(11):
        case 0 | 1:
            size = pick.choice([1, 3, 4])
            return layers.random_conv(net, name, x, 1, 1, size, stride=pair(1, 3), dilation=pair(1, 2), **window())
        case 2:
            return layers.halve(net, name, x, round_mode=pick.choice(["FLOOR", "CEIL"]), **window())
        case 3:
            return layers.double(net, name, x, 1, 1)
        case 4:
            ends = tuple(pick.choice([-3, -1, 9, 20, 2**31 - 1]) for _ in "hw")
            return net.add("StridedSlice", name, x, begin=pair(-6, 3), end=ends, axes=(1, 2), strides=pair(1, 2))
        case 5:
            paddings = (0, 0, *pair(-1, 3), *pair(0, 2), 0, 0)
            return net.add("PadFusion", name, x, paddings=paddings, padding_mode=pick.choice(["CONSTANT", "REFLECT"]))
        case 6:
            return net.add("Resize", name, x, np.float32([pick.choice([0.5, 2, 1.5, 1 / 3, 0.75]) for _ in "hw"]))
        case 7:
            return net.add("AddFusion", name, x, pick.choice(earlier))
        case 8:
            return net.add("Concat", name, x, pick.choice(earlier), axis=pick.choice([1, 2]))
        case 9:
            return net.add("Resize", name, x, measured(pick.choice(earlier)))
    return net.add("Reshape", name, x, shape=(0, -1, pick.choice([2, 3]), 1))


@pytest.mark.parametrize("seed", range(30))
def test_random_networks(seed):
    pick, net = random.Random(seed), engine.Builder("random")
    tensors = [net.input("image", (-1, -1, -1, 1))]
    for place in range(4):
        tensors.append(random_layer(net, f"layer{place}", tensors[-1], tensors, pick))
    model = net.model(tensors[-1])
    sizes = engine.sizes(model)
    # Slices of a product of sizes are the one thing here whose formulas may grow too long.
    assert not sizes.doubts or {"Reshape", "StridedSlice"} <= {node.kind for node in model.nodes}
    for _ in range(25):
        shapes = [(pick.randint(1, 2), *(pick.randint(1, pick.choice([6, 50])) for _ in "hw"), 1)]
        told, actual = foretold(sizes, shapes), ran(model, shapes)
        if sizes.doubts:
            assert told or not actual, shapes
        else:
            assert told == actual, shapes


def with_length():
    net = engine.Builder("tokens")
    ids = net.input("ids", (1, -1), "int32")
    return net, ids, net.add("Gather", "length", net.add("Shape", "shape", ids), np.int32(1), axis=0)


def test_a_position_table_limits_the_length():
    net, _, length = with_length()
    positions = net.add("Range", "positions", np.int32(0), length, np.int32(1))
    shifted = net.add("AddFusion", "shifted", net.add("Unsqueeze", "row", positions, axis=(0,)), np.int32(2))
    model = net.model(net.add("Gather", "table", np.zeros((5002, 1), "f4"), shifted, axis=0))
    assert words(model) == ["ids: at most 5000 tokens"]
    assert (ran(model, [(1, 5000)]), ran(model, [(1, 5001)])) == ([(1, 5000, 1)], None)


@pytest.mark.parametrize("scale", [0.5, 0.3, 1 / 3, 0.7, 1.1, 2.5])
def test_float_arithmetic_is_exact_or_not_claimed(scale):
    net, _, length = with_length()
    scaled = net.add("MulFusion", "scaled", net.add("Cast", "real", length, dst_type=43), np.float32(scale))
    count = net.add("Cast", "count", net.add("Ceil", "up", scaled), dst_type=34)
    model = net.model(net.add("Range", "steps", np.int32(0), count, np.int32(1)))
    sizes = engine.sizes(model)
    lengths = range(1, 1000)
    actual = np.ceil(np.float32(lengths) * np.float32(scale)).tolist()
    if sizes.doubts:
        assert scale not in (0.5, 2.5)
        assert sizes.outputs == [(None,)]
    else:
        assert [foretold(sizes, [(1, length)])[0][0] for length in lengths] == actual


def test_sizes_that_the_data_decides_are_none():
    net = engine.Builder("found")
    x = net.input("x", (-1, 3, -1))
    found = net.add("Transpose", "rows", net.add("NonZero", "found", x), perm=(1, 0))
    sizes = engine.sizes(net.model(net.add("Concat", "twice", found, found, axis=1)))
    assert (sizes.outputs, sizes.conditions, sizes.doubts) == ([(None, 6)], [], [])


def test_a_size_that_comes_as_data_leaves_the_other_axes_known():
    net = engine.Builder("best")
    scores, k = net.input("scores", (-1, 100)), net.input("k", (1,), "int32")
    sizes = engine.sizes(net.model(*net.add_many("TopKFusion", "best", 2, scores, k, axis=1)))
    assert (sizes.outputs, sizes.conditions, sizes.doubts) == ([("n", None)] * 2, [], [])


def test_a_rule_that_drops_the_formula_is_found_out(monkeypatch):
    monkeypatch.setattr(TileFusion, "infer", lambda self, x: (x.shape[0], int(x.shape[1]) * 2))
    net = engine.Builder("lossy")
    sizes = engine.sizes(net.model(net.add("TileFusion", "tile", net.input("x", (-1, -1)), multiples=(1, 2))))
    assert sizes.outputs == [("n", None)]
    assert "could not be derived at tile" in sizes.doubts[0]


def test_a_condition_that_is_lost_is_found_out():
    net, _, length = with_length()
    positions = net.add("Range", "positions", np.int32(0), length, np.int32(1))
    squares = net.add("MulFusion", "squares", positions, positions)
    sizes = engine.sizes(net.model(net.add("Gather", "table", np.zeros(10_000, "f4"), squares, axis=0)))
    assert "A condition could not be derived" in sizes.doubts[0]


def test_a_broadcast_between_inputs_that_fails_later_is_ruled_out():
    net = engine.Builder("blocks")
    x, mask = net.input("x", (-1, -1, 4)), net.input("mask", (-1, 1, 1))
    batch = net.add("StridedSlice", "batch", net.add("Shape", "shape", x), begin=(0,), end=(1,))
    target = net.add("Concat", "target", batch, np.int32([-1, 4]), axis=0)
    for block in "abc":
        merged = net.add("Reshape", f"{block}_merged", net.add("AddFusion", f"{block}_masked", x, mask), target)
        x = net.add("AddFusion", block, x, merged)
    model = net.model(x)
    sizes = engine.sizes(model)
    assert (sizes.outputs, sizes.doubts) == ([("x_0", "x_1", 4)], [])
    for a, length, b in np.ndindex(3, 3, 3):
        shapes = [(a + 1, length + 1, 4), (b + 1, 1, 1)]
        assert foretold(sizes, shapes) == checked(model, shapes)


def test_names_from_the_model_stay_names():
    net = engine.Builder("names")
    inputs = [net.input(name, (-1,)) for name in ("__import__('os')", "1 {0}", "图像", "图")]
    model = net.model(net.add("Stack", "stack", *inputs[:2], axis=0), net.add("Concat", "join", *inputs[1:], axis=0))
    sizes = engine.sizes(model)
    assert all(name.isidentifier() for (name,) in sizes.inputs)
    assert foretold(sizes, [(2,), (2,), (3,), (4,)]) == [(2, 2), (9,)]
    assert "1 {0}" in words(model)[0]


def test_a_tensor_in_the_middle_has_its_fixed_axes():
    model = exports.load("yolo.dynamic")
    first = next(node for node in model.nodes if node.kind == "Conv2DFusion")
    filters = model.tensors[first.inputs[1]].shape[0]
    assert dynamic_shape(model, first.outputs[0]) == (-1, -1, -1, filters)
    assert engine.sizes(model).shape(first.outputs[0]) == ("n", "(h + 1) // 2", "(w + 1) // 2", filters)


def test_a_root_of_what_is_divided_by_a_size_has_formulas():
    net = engine.Builder("deviation")
    x = net.input("x", (1, -1))
    length = net.add("Gather", "length", net.add("Shape", "shape", x), np.int32([1]), axis=0)
    share = net.add("DivFusion", "share", x, net.add("Cast", "count", length, dst_type=np.dtype("float32")))
    assert engine.sizes(net.model(net.add("Sqrt", "root", share))).outputs == [(1, "x_1")]


def test_paddings_that_come_as_bytes_give_no_formula():
    net = engine.Builder("narrow")
    model = net.model(net.add("PadFusion", "pad", net.input("x", (-1, 2)), net.input("sides", (4,), "int8")))
    assert engine.sizes(model).outputs == [None]


def test_a_list_whose_items_are_too_large_in_the_example_is_traced(monkeypatch):
    monkeypatch.setattr(limits, "TENSOR_BYTES", 2**12)
    net = engine.Builder("items")
    items = net.add("TensorListFromTensor", "list", net.input("x", (3, -1, 4096)), np.int32([-1, -1]))
    model = net.model(net.add("TensorListGetItem", "item", items, np.int32(0), np.int32([-1, -1])))
    assert engine.sizes(model).conditions == ["False"]
