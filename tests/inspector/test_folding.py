"""The graph as far as it is unfolded: its boxes, what they stand for, and the search."""

import json
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import engine
import sample_models
from inspector.graph import Heat
from inspector.state.folds import Folds
from inspector.state.outline import Outline
from inspector.state.session import Session
from inspector.views.graph_overlay import heat_on, marks_on, notes_on, relatives
from inspector.views.graph_search import search
from inspector.views.topology import Unfolded, drawing_of
from inspector.workbench.stepper import steps_over
from tests import exports
from tests.analysis.tangles import residual, tangle
from tests.inspector.test_graph_layout import boxes_keep_to_their_frames

SOFTMAX = "/net/encoder/layer.{}/attention/self/Softmax"


def geometry(drawing):
    return SimpleNamespace(**json.loads(drawing.geometry.content))


def seen(folds, model):
    return Unfolded(folds.outline(model), folds.opened(model), folds.hidden(model))


def frames(view):
    return [box.title for box in view.boxes if box.form == "frame"]


@pytest.fixture(scope="module")
def bert():
    return exports.load("bert.dynamic").resize([(1, 8), (1, 8)])


def long_loop():
    model = engine.load(sample_models.path("halving_loop"))
    for number in range(40):
        model = model.insert("Abs", f"/turn/{number // 4}/abs{number % 4}", after=model.node("halve").outputs[0])
    return engine.load(engine.to_bytes(model))


@pytest.mark.parametrize("seed", range(30))
def test_every_node_is_in_exactly_one_box_and_every_edge_is_drawn(seed):
    random = Random(seed)
    model = long_loop() if seed < 4 else tangle(random)
    outline = Outline(model)
    opened = {key for key in outline.modules if random.random() < 0.7}
    hidden = {node for node in outline.tree.arithmetic if random.random() < 0.7}
    view = Unfolded(outline, opened, hidden)
    boxes_keep_to_their_frames(geometry(view.drawing))
    standing = [(box, box) for box in view.own if box >= 0]
    standing += [(node, module.key) for module in view.folded for node in module.nodes]
    assert sorted(node for node, _ in standing if node not in hidden) == sorted(model.nodes.indices - hidden)
    box_of = {node: box for node, box in standing if node not in hidden}
    wanted = {
        (box_of[maker], box_of[node], tensor)
        for node in box_of
        for tensor in model.nodes[node].inputs
        if (maker := model.producers.get(tensor)) in box_of and box_of[maker] != box_of[node]
    }
    drawn = {(a, b, tensor) for a, b, carrier in view.links for tensor in view.bundles.get(carrier, ())}
    assert wanted <= drawn
    assert {link for link in drawn if link[2] in model.producers and link[1] in box_of.values()} - wanted <= {
        link for link in drawn if link[2] in model.output_indices
    }


@pytest.mark.parametrize("name", ["bert.dynamic", "yolo", "many", "tangled"])
def test_a_large_model_opens_on_at_most_thirty_boxes(name):
    made = {"many": lambda: residual(500, "{1}_{0}".format, odd=77), "tangled": lambda: tangle(Random(5))}
    model = made[name]() if name in made else exports.load(name)
    assert len(model.nodes) > 90
    assert 3 <= len(geometry(drawing_of(model)).id) <= 30


def test_a_selection_opens_just_the_way_to_it(bert):
    folds = Folds()
    for layer in (3, 7):
        folds.want(node := bert.node(SOFTMAX.format(layer)).index)
        view = seen(folds, bert)
        assert node in view.own
        assert frames(view) == ["encoder/layer.0–11", f"layer.{layer}", "attention", "self"]


def test_stepping_over_a_loop_body_runs_one_turn_of_it():
    session = Session("loop", engine.Debugger(long_loop(), [np.full((2, 3), 64, np.float32)]))
    outline, debugger = session.folds.outline(session.model), session.debugger
    body = outline.home[session.model.node("halve").index].lineage[1]
    debugger.run_to("halve")
    debugger.back()
    before = debugger.cursor
    for _ in steps_over(session, body):
        pass
    assert [step.visit.node.index for step in debugger.done[before:]] == list(body.computing)


def test_what_was_opened_by_hand_stays_open(bert):
    folds = Folds()
    folds.toggle(bert, next(module for module in folds.outline(bert).modules.values() if module.name == "embeddings"))
    folds.want(bert.node(SOFTMAX.format(3)).index)
    assert "embeddings" in frames(seen(folds, bert))


def test_the_selection_stays_in_view_when_surgery_splits_its_repeat(bert):
    folds, node = Folds(), bert.node(SOFTMAX.format(3))
    folds.want(node.index)
    seen(folds, bert)
    assert node.index in seen(folds, bert.insert("Neg", "mine", after=node.outputs[0])).own


def test_shape_arithmetic_is_a_label_until_it_is_selected(bert):
    folds, reshape = Folds(), bert.node("/net/encoder/layer.3/attention/self/Reshape")
    folds.want(reshape.index)
    view, target = seen(folds, bert), bert.producers[reshape.inputs[1]]
    report = engine.check(bert)
    assert target not in view.own
    assert notes_on(view, report, {}, None)[reshape.index] == [f"shape = {list(report.specs[reshape.outputs[0]].dims)}"]
    formulas = {reshape.outputs[0]: "n×t×a×b"}
    assert notes_on(view, report, formulas, None)[reshape.index] == ["shape = [n, t, a, b]"]
    folds.want(target)
    assert {target, *(bert.producers.get(t, target) for t in bert.nodes[target].inputs)} <= seen(folds, bert).own


def test_a_folded_box_has_the_worst_state_and_the_sum_or_the_greatest_heat():
    view = seen(Folds(), residual(12, "/body/{}/{}".format, odd=7))
    first, odd, last = (view.box_of[node] for node in (0, 28, 32))
    marks = marks_on(view, {"failed": [29], "blocked": range(30, 48), "warning": [2], "executed": range(29)})
    assert (marks["failed"], marks["blocked"], marks["warning"], marks["executed"]) == ([odd], [last], [first], [first])
    heat = Heat({0: 1.0, 1: 2.0, 2: float("nan"), 47: 5.0}, "", "", "")
    assert heat_on(view, heat).values == {first: 2.0, last: 5.0}
    assert heat_on(view, heat._replace(summed=str)).values == {first: 3.0, last: 5.0}


def test_relatives_leave_out_parallel_branches(bert):
    def node(name):
        return bert.node(f"/net/encoder/layer.3/attention/self/{name}").index

    lit = set(relatives(seen(Folds(), bert), [node("query/MatMul")]).boxes)
    assert {bert.node(SOFTMAX.format(layer)).index for layer in (0, 3, 11)} <= lit
    assert not lit & {node("key/MatMul"), node("value/MatMul")}


def test_search_by_pattern_type_and_shape(bert):
    outline, report = Outline(bert), engine.check(bert)

    def names(query):
        return [entry.name for entry in search(outline, report, query)]

    every = [SOFTMAX.format(layer) for layer in range(12)]
    assert names("type:softmax") == every
    assert names("layer.1?/*/SOFTMAX") == every[10:]
    assert names("softmax 1x*x8x8") == every
    assert names("softmax shape:1x8x8") == names("[(") == []
    assert names("/net/encoder/layer.0/attention/self/MatMul")[0] == "/net/encoder/layer.0/attention/self/MatMul"
