import math

import numpy as np
import pytest

import engine
import sample_models
from engine.analysis.costs import costs
from engine.analysis.description import precision_words, turned_inputs
from engine.analysis.modules import ModuleTree
from engine.files.labels import NOT_RANKED
from inspector.cli import main
from inspector.state.session import Session
from inspector.state.workspace import CURRENT, Workspace
from inspector.workbench import overview
from inspector.workbench.diagnosis import diagnosis
from inspector.workbench.treemap import tiles, treemap
from tests import exports


def own(model):
    CURRENT.set(Workspace())
    return Session("own.ms", engine.Debugger(model))


def test_a_model_opens_on_its_overview_its_error_or_its_lesson():
    model = exports.load("yolo")
    assert own(model).selected is None
    assert Session.of_sample("shufflenet").selected is None
    assert Session.of_sample("shape_classifier").selected_node.name == "conv1"
    broken = own(model.resize([(1, 100, 128, 3)]))
    assert (broken.tab, broken.selected) == ("Diagnosis", broken.errors[0].node_index)


def test_only_inputs_of_a_channels_first_source_are_said_to_be_turned():
    # The shape is that of yolo.onnx.
    assert [(t.name, shape) for t, shape in turned_inputs(exports.load("yolo"))] == [("image", (1, 3, 96, 128))]
    assert not turned_inputs(exports.load("whisper_encoder"))
    assert not turned_inputs(engine.load(sample_models.path("unet")))


def test_the_precision_names_the_weights_and_the_quantisation():
    net = engine.Builder("half")
    model = net.model(net.add("AddFusion", "sum", net.input("x", (2,)), np.ones(2, "float16")))
    assert precision_words(model) == "Weights in float16, not quantised."
    net = engine.Builder("int8")
    x = net.quantise(net.input("x", (2,), "int8"), [0.5], [1])
    model = net.model(net.quantise(net.add("Abs", "y", x, quant_type="QUANT_ALL"), [0.5], [1]))
    assert precision_words(model) == "No weights; quantised: weights and activations."


@pytest.mark.parametrize(
    ("name", "words"),
    [("yolo.dynamic", "height and width: 16k - 7 to 16k"), ("yolo", "Fixed, and pinned at"), ("gpt2_kv.dynamic", "k0")],
)
def test_the_slow_parts_come_later(name, words):
    session = own(exports.load(name))
    assert "Working out the sizes" in overview.markup(session)
    overview.survey_job(session).result()
    assert words in overview.markup(session).striptags()
    assert "Working out the sizes" not in overview.markup(session)


def test_warnings_are_counted_by_build():
    words = overview.markup(own(exports.load("style"))).striptags()
    assert "2.0-x86: 1" in words
    assert "2.7-arm64: none" in words


def test_a_long_scope_is_given_once_in_a_diagnosis():
    scope, net = "/encoder/<layer>.6/attention", engine.Builder("net")
    x = net.add("Abs", f"{scope}/Abs", net.input("x", (2, 2)))
    markup, _ = diagnosis(own(net.model(net.add("Reshape", f"{scope}/Reshape", x, shape=(3,)))))
    assert markup.striptags().count(scope) == 1
    assert markup.striptags().startswith(f"{scope}/Reshape")
    assert "…/Abs" in markup.striptags()
    assert "<layer>" not in markup


def test_the_tiles_nest_and_add_up():
    model = exports.load("yolo")
    shown = tiles(model, ModuleTree(model), costs(model), "multiply_adds")
    # A convolution does one multiply-add per output cell and weight of its filter, at the shapes that the file stores.
    shapes = [
        (model.tensors[node.outputs[0]].shape, model.tensors[node.inputs[1]].shape[1:])
        for node in model.nodes
        if node.kind == "Conv2DFusion"
    ]
    assert shown[-1].amount == sum(math.prod(output + weights) for output, weights in shapes)
    assert {tile.parent for tile in shown[:-1]} <= {tile.key for tile in shown}
    for tile in shown:
        assert sum(inner.amount for inner in shown if inner.parent == tile.key) <= tile.amount


def test_a_name_stays_text_in_the_treemap():
    net = engine.Builder("net")
    model = net.model(net.add("AddFusion", "<b>%{x}", net.input("x", (2,)), np.ones(2, "float32")))
    assert treemap(model, ModuleTree(model), costs(model), "parameters").data[0].labels[0] == "&lt;b&gt;&#37;{x}"


def test_scores_with_nan_are_not_ranked(tmp_path, capsys):
    net = engine.Builder("net")
    engine.save(net.model(net.add("Sqrt", "scores", net.input("x", (1, 2)))), tmp_path / "net.ms")
    np.save(tmp_path / "x.npy", np.float32([[4, -1]]))
    (tmp_path / "labels.txt").write_text("tabby\nbeagle\n")
    main(
        ["run", str(tmp_path / "net.ms"), "--input", str(tmp_path / "x.npy"), "--labels", str(tmp_path / "labels.txt")]
    )
    printed = capsys.readouterr().out
    assert NOT_RANKED in printed
    assert "tabby" not in printed
