import numpy as np
import pytest

import engine
import sample_models
from engine.ops import OPERATORS
from sample_models import classifier
from sample_models.__main__ import BUILDERS, EXPORTED, STORIES
from sample_models.broken import BROKEN

MAP = np.arange(36, dtype="float32").reshape(1, 6, 6, 1)


@pytest.fixture
def chain():
    return engine.Debugger(engine.load(sample_models.path("chain")), [MAP])


def test_stepping_back_and_running_to_a_node(chain):
    chain.run_to("frame")
    assert chain.last.visit.node.name == "frame" and chain.peek("to_batch:0") is None
    chain.back()
    assert chain.peek("frame:0") is None
    np.testing.assert_array_equal(chain.peek("trim:0"), MAP[:, 1:5, 1:5])
    chain.breakpoints.add(chain.model.node("spread").index)
    chain.run()
    assert chain.last.visit.node.name == "spread"
    chain.run_to("trim")
    assert chain.cursor == 2
    assert chain.tensor("lowest_peak:0").shape == (2, 1, 2) and chain.cursor == 2


def test_an_edit_recomputes_only_what_lies_downstream_and_undo_nothing(chain, monkeypatch):
    chain.run()
    computed = []
    for kind in {node.kind for node in chain.model.nodes}:

        def counting(op, *arrays, compute=OPERATORS[kind].compute):
            computed.append(op.node.name)
            return compute(op, *arrays)

        monkeypatch.setattr(OPERATORS[kind], "compute", counting)
    chain.edit("row_peaks", axis=1)
    chain.tensor("lowest_peak:0")
    assert computed == ["row_peaks", "lowest_peak"]
    chain.undo()
    assert chain.tensor("lowest_peak:0").shape == (2, 1, 2) and len(computed) == 2


def test_a_broken_model_runs_up_to_the_failure_and_goes_on_once_mended(chain):
    chain.edit("to_batch", block_shape=(3, 3))
    with pytest.raises(engine.ModelError) as raised:
        chain.run()
    assert raised.value.diagnostics[0].node == "to_batch" and chain.last.visit.node.name == "frame"
    chain.undo()
    chain.run()
    assert chain.finished and chain.can_redo


def test_a_refused_edit_changes_nothing(chain):
    chain.edit("trim", offsets=[0, 0, 0])
    for values in ({"axis": 2, "offsets": "wide"}, {"axis": 1.5}, {"axes": 1}, {"axis": 2**70}):
        with pytest.raises(engine.UsageError):
            chain.edit("trim", **values)
    assert [(edit.field, edit.after) for edit in chain.model.edits] == [("offsets", (0, 0, 0))]


def test_a_shared_constant_is_edited_for_one_node_alone():
    net = engine.Builder("shared")
    x, target = net.input("x", (2, 6)), net.constant("target", [3, 4])
    model = net.model(net.add("Reshape", "a", x, target), net.add("Reshape", "b", x, target))
    edited = model.edit("a", shape=[4, 3])
    assert [y.shape for y in engine.check(edited).outputs] == [(4, 3), (3, 4)]
    assert [y.shape for y in engine.check(model).outputs] == [(3, 4), (3, 4)]
    assert edited.edit("a", shape=[3, 4]).edits == ()


def test_an_attribute_that_repeats_an_input_follows_its_edit():
    net = engine.Builder("twice")
    model = net.model(net.add("BroadcastTo", "spread", net.input("x", (3,)), [2, 3], shape=(2, 3)))
    report = engine.check(model.edit("spread", shape=[5, 3]))
    assert report.outputs[0].shape == (5, 3) and not report.diagnostics


def test_only_root_causes_are_reported_and_all_of_them():
    net = engine.Builder("two faults")
    x = net.input("x", (2, 6))
    left, right = net.add("Reshape", "left", x, shape=(5,)), net.add("Transpose", "right", x, perm=(0, 0))
    report = engine.check(net.model(net.add("AddFusion", "sum", left, right)))
    assert [error.node for error in report.errors] == ["left", "right"]
    assert report.nodes[2].status == "blocked" and report.outputs[0].shape is None


def test_an_unknown_operator_carries_its_stored_shape_until_its_input_changes():
    net = engine.Builder("custom")
    made = net.add("Custom", "vendor", net.input("x", (2, 6)), type="Npu")
    net.tensors[made] = net.tensors[made]._replace(shape=(2, 3))
    model = net.model(net.add("Abs", "after", made))
    report = engine.check(model)
    assert [d.rule for d in report.diagnostics] == ["unsupported-operator"]
    assert (report.outputs[0].shape, report.outputs[0].verified) == ((2, 3), False)
    assert engine.check(model.resize([(4, 6)])).outputs[0].shape is None


def test_dynamic_sizes_are_assumed_for_a_run_but_not_saved():
    net = engine.Builder("dynamic")
    debugger = engine.Debugger(net.model(net.add("Abs", "y", net.input("x", (-1, -1, -1, 3)))))
    assert debugger.tensor("y").shape == (1, 224, 224, 3)
    assert engine.check(debugger.model).outputs[0].shape is None
    assert engine.load(engine.to_bytes(debugger.sized)).inputs[0].shape == (-1, -1, -1, 3)


def test_every_sample_is_what_its_code_builds():
    assert sample_models.stories() == STORIES
    assert {path.stem for path in sample_models.FOLDER.glob("*.ms")} == {*BUILDERS, *EXPORTED}
    for name in BUILDERS.keys() - {"shape_classifier"}:  # training takes half a minute
        stored, built = engine.load(sample_models.path(name)), engine.load(engine.to_bytes(BUILDERS[name]()))
        assert list(stored.nodes) == list(built.nodes)
        assert [t.shape for t in stored.tensors] == [t.shape for t in built.tensors]
        report = engine.check(stored)
        assert (len(report.errors), report.warnings) == (int(name in {sample.name for sample in BROKEN}), [])


def test_the_classifier_knows_pictures_that_it_was_not_trained_on():
    pictures, labels = classifier.pictures(400, seed=99)
    (scores,) = engine.run(engine.load(sample_models.path("shape_classifier")), [pictures])
    assert (scores.argmax(1) == labels).mean() > 0.97
