"""The tree of modules, and the shape arithmetic that it sets aside."""

from random import Random

import numpy as np
import pytest

import engine
import sample_models
from engine.analysis.modules import MOST_BOXES, Module, ModuleTree
from engine.analysis.scopes import split_name
from engine.analysis.shape_arithmetic import shape_arithmetic
from tests import exports
from tests.analysis.tangles import residual, tangle
from tests.model.random_edits import edited


def holds(model):
    """What is true of every tree."""
    tree = ModuleTree(model)
    assert sorted(tree.root.nodes) == sorted(model.nodes.indices) == sorted(tree.home)
    assert len(tree.modules) == len(list(tree.root.walk()))
    for module in tree.modules.values():
        assert tree.flat or len(module.children) <= MOST_BOXES
        assert module.kind in ("model", "subgraph") or len(module.children) > 1
        place = {
            node: position
            for position, child in enumerate(module.children)
            for node in (child.computing if isinstance(child, Module) else [child])
        }
        for node, position in place.items():
            assert all(place.get(model.producers.get(t), -1) <= position for t in model.nodes[node].inputs)
    return tree


@pytest.mark.parametrize(
    ("name", "scopes", "rest"),
    [
        ("/net/layer.0/attention/MatMul_1", ("net", "layer.0", "attention"), "MatMul_1"),
        ("layer_norm_/net/norm/Add_1", ("net", "norm"), "Add_1"),
        ("/Add", (), "Add"),
        ("model/conv_1/Relu6;model/bn_1/FusedBatchNormV3", ("model", "conv_1"), "Relu6"),
        ("Default/backbone-LeNet5/fc3-Dense/MatMul-op104", ("backbone-LeNet5", "fc3-Dense"), "MatMul-op104"),
        ("Default/Reshape-op0", None, "Reshape-op0"),
        ("image_nh2nc", None, "image_nh2nc"),
    ],
)
def test_scopes_of_each_style(name, scopes, rest):
    assert split_name(name) == (scopes, rest)


def test_identical_layers_are_one_box_that_opens_to_them():
    model = exports.load("bert.dynamic")
    tree = holds(model)
    [encoder] = [module for module in tree.root.modules if module.repeats > 1]
    assert (encoder.name, encoder.repeats) == ("encoder/layer.0–11", 12)
    assert [layer.name for layer in encoder.modules] == [f"layer.{number}" for number in range(12)]
    node = model.node("layer_norm_/net/encoder/layer.3/output/LayerNorm/Add_1")
    assert tree.short_name(node.index, node.name) == "LayerNorm/Add_1"


def test_a_block_with_other_weights_is_no_repeat():
    tree = holds(residual(12, lambda block, layer: f"/body/{block}/{layer}", odd=7))
    assert [(module.name, module.repeats) for module in tree.root.modules] == [("0–6", 7), ("7", 1), ("8–11", 4)]


def test_names_without_scopes_fold_into_single_entry_single_exit_blocks():
    model = residual(20, lambda block, layer: f"{layer}_{block}")
    [repeat] = holds(model).root.modules
    assert repeat.repeats >= 19
    for block in repeat.modules:
        nodes = [model.nodes[index] for index in block.nodes]
        made, read = {t for node in nodes for t in node.outputs}, {t for node in nodes for t in node.inputs}
        assert len([tensor for tensor in read - made if model.tensors[tensor].data is None]) == 1
        assert len([t for t in made if t not in read or set(model.consumers[t]) - set(block.nodes)]) == 1


def test_an_inserted_node_lies_with_its_neighbours_and_other_modules_keep_their_keys():
    model = exports.load("bert.dynamic")
    before = ModuleTree(model)
    softmax = model.node("/net/encoder/layer.3/attention/self/Softmax")
    model = model.insert("Neg", "mine", after=softmax.outputs[0])
    after = holds(model)
    assert after.home[model.node("mine").index] is after.home[softmax.index]
    assert after.home[softmax.index].key == before.home[softmax.index].key


def test_shape_arithmetic_ends_where_a_size_is_used_as_data():
    net = engine.Builder("sizes")
    x = net.input("x", (2, 6))
    shape = net.add("Shape", "shape", x)
    rows = net.add("Gather", "rows", shape, np.int32([0]), np.int32([0]))
    flat = net.add("Reshape", "flat", x, net.add("Concat", "target", rows, np.int32([-1]), axis=0))
    assert {net.model(flat).nodes[i].name for i in shape_arithmetic(net.model(flat))} == {"shape", "rows", "target"}
    assert {net.model(flat).nodes[i].name for i in shape_arithmetic(net.model(flat, rows))} == {"target"}
    model = net.model(net.add("MulFusion", "scale", net.input("n", (1,), "int32"), rows), flat)
    assert {model.nodes[index].name for index in shape_arithmetic(model)} == {"target"}


def test_subgraphs_are_the_only_modules_of_a_small_model():
    model = engine.load(sample_models.path("halving_loop"))
    tree = holds(model)
    assert [sorted(module.nodes) for module in tree.root.modules] == [sorted(part.nodes) for part in model.subgraphs]
    assert len(tree.modules) == len(model.subgraphs) + 1


@pytest.mark.parametrize("seed", range(40))
def test_any_graph_with_any_names(seed):
    holds(tangle(Random(seed)))


@pytest.mark.parametrize("seed", range(4))
def test_after_surgery(seed):
    holds(edited(engine.load(sample_models.path("shufflenet")), Random(seed), 6))


def test_ten_thousand_nodes_make_a_shallow_tree():
    tree = holds(residual(2500, lambda block, layer: f"{layer}_{block}"))
    assert max(len(module.lineage) for module in tree.modules.values()) <= 7
