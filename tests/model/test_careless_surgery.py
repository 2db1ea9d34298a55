"""What the fuzzer does to edited models, and what it has found."""

from random import Random

import numpy as np
import pytest

import engine
from engine.files.edits.command import edit_arguments
from engine.files.edits.listing import repeat_what_fits
from engine.model.edits import Revert, SetParameter
from tests.fuzzing import damage, features, uses
from tests.inference.test_control_flow import X, bind, jump


@pytest.mark.parametrize("start", range(0, 120, 40))
def test_an_edited_or_damaged_model_goes_through_every_feature(start):
    outcomes = set()
    for random in map(Random, range(start, start + 40)):
        content = random.choice(uses.models())
        try:
            model = engine.load(random.choice([content, damage.in_structure(content, random)]))
        except engine.ModelFileError:
            continue
        with uses.small_limits():
            outcomes.add(features.use_features(features.operated_on(model, random), random))
    assert outcomes == {"errors", "passes"}


def chain(*kinds):
    net = engine.Builder("chain")
    x = net.input("x", X.shape)
    for place, kind in enumerate(kinds):
        x = net.add(kind, f"n{place}", x)
    return net.model(x)


def test_a_cut_that_drops_no_node_still_runs_them():
    model = chain("Abs", "Neg").with_outputs(["n0", "n1"]).extract(outputs=["n1"])
    assert np.array_equal(engine.run(engine.load(engine.to_bytes(model)), [X])[0], -abs(X))
    assert np.array_equal(engine.run(model, [X])[0], -abs(X))


@pytest.mark.parametrize("inputs", [[0, 2], [2, 1]])
def test_removing_a_node_that_reads_its_own_result(inputs):
    net = engine.Builder("sum")
    root = damage.tables_of(engine.to_bytes(net.model(net.add("AddFusion", "add", net.input("x", X.shape), X))))
    root["nodes"][0]["inputIndex"] = inputs
    model = engine.load(damage.encoded(root))
    if inputs[0]:
        with pytest.raises(engine.UsageError, match="no input to stand for"):
            model.remove("add")
    else:
        assert model.remove("add").output_indices == (0,)


def test_a_flag_is_no_count_of_outputs():
    with pytest.raises(engine.UsageError, match="whole number"):
        chain("Abs").add("Neg", "neg", "x", output_count=True)


def test_no_input_is_retargeted_past_the_limit_beside_one_that_is_freed():
    net = engine.Builder("sum")
    model = net.model(net.add("AddN", "sum", *(net.input(f"x{n}", (4, 3, 2, 3)) for n in range(3)))).remove("sum")
    with pytest.raises(engine.ModelError, match="limit"):
        engine.retarget(model, [(255, 3, 2, 10**7), (4, -1, 2, 3), (4, 3, -1, 3)])


def test_no_fix_takes_back_a_cut_that_a_resize_needs():
    model = chain("Abs", "Abs", "Abs").replace("n1", "Conv2DFusion").extract(["n0"]).replace("n2", "Conv2DFusion")
    model = model.resize([(5, 7)])
    assert not any(engine.check(model.apply(fix.edits)).errors for fix in engine.suggest(model))


def test_more_edits_than_python_can_nest_are_taken_back_at_once():
    model = chain("Abs")
    edited = model.apply(model.add("Neg", f"neg{n}", "x").edits[0] for n in range(1100))
    reverts = [Revert(-1, edit.name, edit) for edit in edited.edits]
    assert len(edited.apply(reverts).nodes) == 1
    assert edit_arguments(edited, reverts[:2]) == ["--revert", "1", "--revert", "1"]


def test_only_the_edits_that_do_not_fit_are_left_out():
    edits = [SetParameter(-1, f"n{place}", "alpha", None, 0.5) for place in range(7)]
    model, refused = repeat_what_fits(chain("Elu", "Abs", "Elu", "Elu", "Elu", "Abs", "Elu"), edits)
    assert [edit.name for edit, _ in refused] == ["n1", "n5"]
    assert [edit.name for edit in model.edits] == ["n0", "n2", "n3", "n4", "n6"]


def test_a_node_before_one_in_a_subgraph_goes_there_even_on_an_edge_from_the_main_graph():
    net = engine.Builder("captured")
    x = net.input("x", X.shape)
    outer = net.add("Abs", "outer", x)
    jump(net, bind(net, inner := net.subgraph("inner"), x))
    with net.inside(inner):
        y = net.add("AddFusion", "add", outer, net.input("y", ()))
    model = net.model(y).insert("MulFusion", "scale", "y", before=("add", 0))
    assert model.node("scale").index in model.subgraphs[1].nodes
    assert np.array_equal(engine.run(model, [X])[0], abs(X) * X + X)


def test_formulas_give_up_on_a_product_of_many_sizes_that_come_as_data():
    net = engine.Builder("fold")
    model = net.model(net.add("Reshape", "fold", net.input("x", (-1, 2)), net.input("target", (7,), "int32")))
    found = engine.sizes(model)
    assert found.outputs == [None] and "fold" in found.doubts[0]


@pytest.mark.parametrize("coeff", [np.inf, np.nan])
def test_no_rewrite_needs_a_constant_that_its_type_cannot_hold(coeff):
    net = engine.Builder("sum")
    model = net.model(net.add("ReduceFusion", "sum", net.input("x", (2, 3), "int32"), axes=[1], coeff=coeff))
    assert engine.check(model).warnings and engine.workaround(model) is None
