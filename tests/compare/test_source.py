import random
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import engine
from engine.compare.compare import compare
from engine.compare.references.onnx_run import Source
from engine.files.file import File
from tests import exports
from tests.recorded import DATA


def source_of(name, nameless=False):
    proto = onnx.load_model_from_string(exports.content(f"{name}.onnx"))
    for node in proto.graph.node if nameless else ():
        node.name = ""
    return Source(File(f"{name}.onnx", proto.SerializeToString()))


@pytest.mark.parametrize("nameless", [False, True])
@pytest.mark.parametrize("name", ["shufflenet_v2", "style", "vit_opset17", "pspnet"])
def test_the_converters_own_faults(name, nameless):
    inputs = None if name == "pspnet" else exports.arrays(name, "in")
    result = compare(engine.Debugger(exports.load(name), inputs), source_of(name, nameless))
    assert (result.blamed and result.blamed.name) in exports.CASES[name].get("leaves_source", [None])
    assert result.after_mend.verdict == "agrees" if result.blamed else result.verdict == "agrees"


@pytest.mark.parametrize("seed", range(4))
def test_a_dropped_activation_is_not_paired_with_the_tensor_before_it(seed):
    model = exports.load("shufflenet_v2")
    node = random.Random(seed).choice([n for n in model.nodes if n.attributes.get("activation_type") == "RELU"])
    spoiled = engine.load(engine.to_bytes(model.edit(node.index, activation_type="NO_ACTIVATION")))
    result = compare(engine.Debugger(spoiled, exports.arrays("shufflenet_v2", "in")), source_of("shufflenet_v2"))
    assert [row.name for row in result.rows if row.status == "diverges"] == [node.name]
    assert [side.kind for side in result.side_by_side(node.index)[1]] == ["Conv", "Relu"]
    assert [(edit.field, edit.after) for edit in result.mend.edits] == [("activation_type", "RELU")]


def adding(weights, nodes=(), outputs=("y",)):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in names] for names in ("x", outputs)]
    graph = helper.make_graph([*nodes, helper.make_node("Add", ["x", "w"], ["y"], "add")], "net", *ends, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8).SerializeToString()


def ours():
    net = engine.Builder("net")
    return engine.Debugger(net.model(net.add("AddFusion", "add", net.input("x", (2,)), np.array([1, 2], "f4"))))


WEIGHTS = numpy_helper.from_array(np.array([1, 2], "f4"), "w")


def external(location):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[2], data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    return tensor


def test_only_a_file_on_disk_reads_weights_and_only_beside_it(tmp_path, monkeypatch):
    (folder := tmp_path / "models").mkdir()
    monkeypatch.chdir(folder)
    for path in (folder / "w.bin", tmp_path / "w.bin"):
        np.array([1, 2], "f4").tofile(path)
    (folder / "net.onnx").write_bytes(adding([external("w.bin")]))
    assert compare(ours(), folder / "net.onnx").verdict == "agrees"
    in_attribute = helper.make_node("Constant", [], ["w"], value=external("w.bin"))
    for content in (adding([external("w.bin")]), adding([], [in_attribute])):
        with pytest.raises(engine.UsageError, match="other files"):
            Source(File("upload.onnx", content))
    (folder / "net.onnx").write_bytes(adding([external("../w.bin")]))
    with pytest.raises(engine.UsageError, match="not a valid ONNX"):
        compare(ours(), folder / "net.onnx")


def test_a_source_that_cannot_run_or_has_more_outputs_is_no_agreement():
    unknown = adding([], [helper.make_node("Unheard", ["x"], ["w"])])
    assert compare(ours(), Source(File("a.onnx", unknown))).verdict == "stopped"
    longer = adding([WEIGHTS], [helper.make_node("Neg", ["x"], ["z"])], outputs=("y", "z"))
    result = compare(ours(), Source(File("a.onnx", longer)))
    assert result.verdict == "incomplete" and "Every output of this model agrees" in result.summary


@pytest.mark.parametrize("content", [b"", b"garbage", adding([WEIGHTS])[:40]])
def test_what_is_no_onnx(content):
    with pytest.raises(engine.UsageError, match=r"a\.onnx is not"):
        Source(File("a.onnx", content))


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(engine.UsageError, match=r"sporescope\[onnx\]"):
        Source(File("a.onnx", b""))


@pytest.mark.parametrize("name", ["shufflenet_v2", "style"])
def test_a_model_with_its_tail_cut_off_is_incomplete_and_does_not_diverge(name):
    model, inputs = exports.load(name), exports.arrays(name, "in")
    nodes = [node for node in model.nodes if node.kind in ("Conv2DFusion", "Concat")]
    for node in [*nodes[:-1:12], nodes[-1]]:
        cut = engine.load(engine.to_bytes(model.extract(outputs=[node.outputs[0]])))
        for reference in (source_of(name), model):
            result = compare(engine.Debugger(cut, inputs), reference)
            assert result.verdict == "incomplete", (node.name, result.summary)


def test_same_lower_that_became_same_gets_its_pads_listed():
    w = np.random.default_rng(0).normal(size=(4, 3, 3, 3)).astype("f4")
    conv = helper.make_node("Conv", ["x", "w"], ["y"], "conv", auto_pad="SAME_LOWER", strides=[2, 2])
    x, y = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in (("x", [1, 3, 8, 7]), ("y", None)))
    graph = helper.make_graph([conv], "net", [x], [y], [numpy_helper.from_array(w, "w")])
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    net = engine.Builder("net")
    window = {"kernel_size": (3, 3), "stride": (2, 2), "dilation": (1, 1), "group": 1, "pad_mode": "SAME"}
    y = net.add("Conv2DFusion", "conv", net.input("x", (1, 8, 7, 3)), w.transpose(0, 2, 3, 1).copy(), **window)
    model = net.model(net.add("Transpose", "conv_post", y, perm=(0, 3, 1, 2)))
    result = compare(engine.Debugger(model), Source(File("net.onnx", proto.SerializeToString())))
    assert (result.blamed.name, result.after_mend.verdict) == ("conv", "agrees")
    assert result.mend.model.node("conv").attributes["pad_list"] == (1, 0, 1, 1)


def converted(name):
    """A model with an If or a Loop, as the 2.0.0 converter wrote it. It dropped the slope in the else branch."""
    with zipfile.ZipFile(DATA / "control-flow.zip") as packed:
        return engine.load(packed.read(f"{name}.ms")), Source(File(f"{name}.onnx", packed.read(f"{name}.onnx")))


def test_a_fault_in_a_branch_is_blamed_and_an_untried_branch_is_named():
    model, source = converted("if")
    healthy, faulty = (engine.compare_with(model, source, [np.full((1, 8), sign, "f4")]) for sign in (1, -1))
    assert healthy.verdict == "agrees" and "never reaches 4 nodes, such as else_mm" in healthy.summary
    assert [side.name for side in faulty.side_by_side(faulty.blamed.index)[1]] == ["else_act"]
    assert faulty.after_mend.verdict == "agrees"


def test_a_fault_in_a_loop_is_not_blamed_on_the_node_that_gets_it_in_the_next_turn():
    model, source = converted("loop")
    assert engine.compare_with(model, source).verdict == "agrees"
    activation = next(node for node in model.nodes if node.kind == "Activation")
    faults = {activation.name: {"activation_type": "SIGMOID"}, "body_mm": {"activation_type": "RELU"}}
    for name, values in faults.items():
        assert engine.compare_with(model.edit(name, **values), source).blamed.name == name
