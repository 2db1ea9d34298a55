"""Edits of the graph, against the same arithmetic in numpy."""

import numpy as np
import pytest

import engine
from engine import Builder, UsageError
from tests import exports
from tests.inference.test_control_flow import X as LOOP_X
from tests.inference.test_control_flow import doubled, looping

X = np.array([[-2, -1, 0], [1, 2, 3]], "f4")
GAIN, SHIFT = np.float32([1.25, 2.5, 3.75]), np.float32([7.5, -8.5, 9.5])


def built():
    net = Builder("net")
    stem = net.add("MulFusion", "stem", net.input("x", X.shape), GAIN)
    act = net.add("Activation", "act", stem, activation_type="TANH")
    return net.model(net.add("AddFusion", "head", net.add("AddFusion", "join", act, stem), SHIFT))


@pytest.fixture(params=["built", "loaded"])
def model(request):
    return built() if request.param == "built" else engine.load(engine.to_bytes(built()))


def assert_gives(model, inputs, *expected):
    """In a plain run, in the debugger and once saved."""
    saved, debugger = engine.load(engine.to_bytes(model)), engine.Debugger(model, inputs)
    assert not engine.check(saved).errors
    for outputs in (engine.run(model, inputs), engine.run(saved, inputs), map(debugger.tensor, model.output_indices)):
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-6, strict=True)


def names(parts):
    return [part.name for part in parts]


def test_outputs_change_and_every_node_stays(model):
    exposed = model.with_outputs(["act", "stem:0"])
    assert len(engine.load(engine.to_bytes(exposed)).nodes) == 4
    assert_gives(exposed, [X], np.tanh(X * GAIN), X * GAIN)
    assert model.with_outputs(["head"]) is model


def test_a_piece_is_cut_out(model):
    piece = model.extract(inputs=["stem:0"], outputs=["join:0"])
    assert (names(piece.nodes), [(x.name, x.shape) for x in piece.inputs]) == (["act", "join"], [("stem:0", (2, 3))])
    assert_gives(piece, [X], np.tanh(X) + X)
    # What still needs the model's own input keeps it.
    assert names(model.extract(inputs=["act:0"]).inputs) == ["act:0", "x"]
    assert model.resize([(5, 3)]).extract(inputs=["stem:0"]).inputs[0].shape == (5, 3)


def test_a_node_is_inserted_for_all_readers_or_for_one(model):
    y = np.abs(X * GAIN)
    assert_gives(model.insert("Abs", "abs", after="stem"), [X], np.tanh(y) + y + SHIFT)
    assert_gives(model.insert("Abs", "abs", before=("join", 1)), [X], np.tanh(X * GAIN) + y + SHIFT)
    last = model.insert("Cast", "whole", after="head", dst_type="int32")
    assert_gives(last, [X], (np.tanh(X * GAIN) + X * GAIN + SHIFT).astype("i4"))
    assert_gives(model.extract(outputs=["stem"]).insert("SubFusion", "less", 0.5, after="x"), [X], (X - 0.5) * GAIN)


def test_a_node_is_replaced_removed_and_reconnected(model):
    y = X * GAIN
    assert_gives(model.replace("act", "Activation", activation_type="RELU"), [X], np.maximum(y, 0) + y + SHIFT)
    assert_gives(model.replace("join", "MulFusion"), [X], np.tanh(y) * y + SHIFT)
    assert_gives(model.replace("join", "Neg"), [X], -np.tanh(y) + SHIFT)
    assert_gives(model.remove("act"), [X], 2 * y + SHIFT)
    assert_gives(model.remove("head"), [X], np.tanh(y) + y)
    assert_gives(model.connect("join", 1, "x"), [X], np.tanh(y) + X + SHIFT)
    assert_gives(model.connect("head", 1, np.float32(1)), [X], np.tanh(y) + y + 1)


def test_a_node_may_come_to_read_a_later_one(model):
    swapped = model.connect("head", 0, "x").connect("stem", 0, "head").with_outputs(["stem"])
    assert_gives(swapped, [X], (X + SHIFT) * GAIN)


def test_a_replacement_keeps_the_parameters_that_it_shares():
    net = Builder("net")
    pool = net.add("MaxPoolFusion", "pool", net.input("x", (1, 2, 2, 1)), kernel_size=(2, 1), strides=(1, 1))
    x = np.float32([1, 2, 5, 8]).reshape(1, 2, 2, 1)
    assert_gives(net.model(pool).replace("pool", "AvgPoolFusion"), [x], x.mean(1, keepdims=True))


def test_identities_outlive_edits(model):
    edited = model.remove("act").insert("Neg", "act", after="stem")
    assert edited.node("head") is model.node("head") and edited.node("act").index == 4
    with pytest.raises(UsageError, match="no node 1"):
        edited.node(model.node("act").index)
    with pytest.raises(UsageError, match="no tensor"):
        model.remove("act").tensor("act:0")


def test_a_computed_parameter_becomes_a_constant_and_its_arithmetic_goes():
    net = Builder("net")
    x = net.input("x", X.shape)
    flipped = net.add("ReverseV2", "flip", net.add("Shape", "size", x), axis=[0])
    model = net.model(net.add("Reshape", "fold", x, flipped)).edit("fold", shape=[6])
    assert names(model.nodes) == ["fold"]
    assert_gives(model, [X], X.ravel())


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.connect("stem", 0, "join"), "cycle"),
        (lambda m: m.connect("stem", 5, "x"), "none at 5"),
        (lambda m: m.insert("Abs", "act", after="x"), "name of its own"),
        (lambda m: m.insert("Relu", "new", after="x"), "no operator 'Relu'"),
        (lambda m: m.insert("Abs", "new"), "where"),
        (lambda m: m.insert("Abs", "new", after="x", axis=1), "no parameter 'axis'"),
        (lambda m: m.with_outputs([]), "at least one"),
        (lambda m: m.with_outputs("act"), "as a list"),
        (lambda m: m.extract(inputs=["join"], outputs=["act"]), "do not depend on join:0"),
        (
            lambda m: (
                m.insert("Abs", "new", after="x").remove("new").without(m.insert("Abs", "new", after="x").edits[0])
            ),
            "no node 'new'",
        ),
    ],
)
def test_what_cannot_be_done_is_refused(model, edit, message):
    with pytest.raises(UsageError, match=message):
        edit(model)


def test_surgery_is_undone_and_values_follow_it(model):
    debugger = engine.Debugger(model, [X])
    debugger.run()
    stem, first = debugger.tensor("stem"), debugger.revision
    debugger.adopt(model.replace("join", "MulFusion"))
    assert debugger.revision != first and debugger.tensor("stem") is stem
    np.testing.assert_allclose(debugger.tensor("join"), np.tanh(X * GAIN) * X * GAIN, rtol=1e-6)
    debugger.adopt(debugger.model.extract(inputs=["stem"], outputs=["act"]))
    assert not debugger.given
    debugger.undo()
    debugger.undo()
    assert debugger.revision == first and list(debugger.given) == [0]


def test_the_arrangement_of_a_constant_is_an_edit():
    net = Builder("net")
    model = net.model(net.add("AddFusion", "add", net.input("x", (1,)), np.float32([[1, 2, 3]])))
    (name,) = (parameter.name for parameter in model.knobs("add").values() if parameter.home == "constant")
    column = model.edit("add", **{name: [[1], [2], [3]]})
    assert_gives(model.apply(column.edits), [np.float32([1])], np.float32([[2], [3], [4]]))
    assert column.edit("add", **{name: [[1, 2, 3]]}).edits == ()


def test_a_bare_integer_is_not_taken_for_a_tensor():
    net = Builder("net")
    x, _ = net.input("x", (2,)), net.input("other", (2,))
    with pytest.raises(UsageError, match="bare integer 1"):
        net.add("AddFusion", "a", x, 1)


def quantised():
    net = Builder("int8")
    x = net.add("QuantDTypeCast", "in", net.input("x", X.shape), src_t="float32", dst_t="int8", quant_type="QUANT_ALL")
    net.quantise(x, [0.5], [3])
    return net.model(net.add("QuantDTypeCast", "out", x, src_t="int8", dst_t="float32", quant_type="QUANT_ALL"))


def test_a_node_in_an_int8_graph_keeps_the_scale_or_takes_a_new_one():
    model = engine.load(engine.to_bytes(quantised()))
    relu = model.insert("Activation", "act", after="in", activation_type="RELU")
    assert_gives(relu, [X], np.maximum(X, 0))
    assert_gives(relu.extract(inputs=["in"], outputs=["act"]), [np.int8([[0, 3, 9]] * 2)], np.int8([[3, 3, 9]] * 2))
    coarse = model.insert("Activation", "act", after="in", activation_type="RELU", output_scale=3.0)
    assert_gives(coarse, [X], np.float32([[0, 0, 0], [0, 3, 3]]))
    sized = model.add("Shape", "size", "in").with_outputs(["size"])
    assert not engine.load(engine.to_bytes(sized)).outputs[0].quantisation
    assert_gives(sized, [X], np.int32([2, 3]))


def test_surgery_in_subgraphs():
    model = engine.load(engine.to_bytes(looping(doubled, 3)))
    assert_gives(model.insert("AddFusion", "more1", 1.0, after="double"), [LOOP_X], LOOP_X * 8 + 7)
    assert_gives(model.insert("Neg", "neg", after="same"), [LOOP_X], LOOP_X * -8)
    assert_gives(model.remove("double"), [LOOP_X], LOOP_X)
    assert_gives(model.insert("Neg", "neg", after="same").extract(outputs=["same"]), [LOOP_X], LOOP_X * 8)
    body = model.extract(outputs=["double"])
    assert (len(body.subgraphs), names(body.nodes)) == (1, ["double"])
    assert_gives(body, [LOOP_X], LOOP_X * 2)
    with pytest.raises(UsageError, match="subgraph rest"):
        model.connect("double", 0, "same")
    with pytest.raises(UsageError, match="cut out alone"):
        model.extract(inputs=["double"], outputs=["same"])


@pytest.mark.parametrize("name", ["yolo", "shufflenet_v2"])
def test_the_two_halves_of_a_real_export_give_its_recorded_outputs(name):
    model, inputs = exports.load(name), exports.arrays(name, "in")
    cut = [node for node in model.nodes if node.kind == "Conv2DFusion"][6].outputs[0]
    head, tail = (engine.load(engine.to_bytes(m)) for m in (model.extract(outputs=[cut]), model.extract(inputs=[cut])))
    values = {head.outputs[0].name: engine.run(head, inputs)[0], model.inputs[0].name: inputs[0]}
    outputs = engine.run(tail, {tensor.name: values[tensor.name] for tensor in tail.inputs})
    for actual, expected in zip(outputs, exports.arrays(name, "out"), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4 * np.abs(expected).max())


def test_a_cut_of_a_dynamic_export_is_dynamic_on_the_same_axes():
    model = exports.load("shufflenet_v2.dynamic")
    stem = next(node for node in model.nodes if node.kind == "Conv2DFusion")
    (cut,) = model.extract(inputs=[stem.outputs[0]]).inputs
    assert cut.shape == (-1, -1, -1, model.tensors[stem.inputs[1]].shape[0])
