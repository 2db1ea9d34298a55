import numpy as np
import pytest

import engine
from sample_models.layers import random_conv
from tests import exports


def letters(model):
    return {node.node.name: node.outputs[0].letters for node in engine.check(model).nodes.values()}


@pytest.mark.parametrize("name", ["bert", "gpt2_kv"])
def test_attention_heads_are_no_height(name):
    specs = [spec for spec in engine.check(exports.load(name)).specs if spec and len(spec.dims or ()) == 4]
    assert specs and not any(spec.letters for spec in specs)


def test_a_mismatch_of_heads_names_the_axis_by_number():
    net = engine.Builder("heads")
    model = net.model(net.add("AddFusion", "sum", net.input("a", (1, 4, 8, 8)), net.input("b", (1, 2, 8, 8))))
    assert "sizes on axis 1" in engine.check(model).errors[0].message


@pytest.mark.parametrize("name", ["segformer", "yolo", "shufflenet_v2"])
def test_what_is_called_a_height_follows_the_height_of_the_input_alone(name):
    model = exports.load(f"{name}.dynamic")
    short, tall = (engine.check(model.resize([(1, height, 64, 3)])).specs for height in (64, 128))
    named = [(a, b) for a, b in zip(short, tall) if a and "N" in a.letters]
    assert {"NHWC", "NCHW"} <= {a.letters for a, _ in named}
    for a, b in named:
        assert all(old == new for letter, old, new in zip(a.letters, a.dims, b.dims) if letter != "H")


def test_letters_follow_any_transpose_in_both_directions():
    rng, meant = np.random.default_rng(0), {2: "N", 5: "H", 6: "W", 7: "C", 8: "C"}
    for _ in range(20):
        before, after = rng.permutation(4), rng.permutation(4)
        if before.tolist() == [0, 3, 1, 2]:  # labels the result NCHW, which a convolution refuses
            continue
        net = engine.Builder("turns")
        x = net.input("x", np.array([2, 5, 6, 7])[np.argsort(before)].tolist())
        x = net.add("Transpose", "in", net.add("Abs", "abs", x), perm=before.tolist())
        model = net.model(net.add("Transpose", "out", random_conv(net, "conv", x, 7, 8), perm=after.tolist()))
        report = engine.check(model)
        for spec in (report.specs[model.input_indices[0]], *(node.outputs[0] for node in report.nodes.values())):
            assert spec.letters == "".join(meant[size] for size in spec.dims)
        assert report.nodes[model.node("conv").index].inputs[1].letters == "KHWC"


def test_a_picture_has_letters_until_it_is_reshaped():
    net = engine.Builder("picture")
    x = net.add("Abs", "abs", net.input("image", (1, 4, 6, 3)))
    assert letters(net.model(net.add("Reshape", "fold", x, shape=(1, 2, 12, 3)))) == {"abs": "NHWC", "fold": ""}
