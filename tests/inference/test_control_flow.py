"""Branches, loops, calls and tensor lists, in models of the form that the converter writes."""

import tracemalloc

import numpy as np
import pytest

import engine
from engine.base import limits
from engine.model.builder import Builder

X = np.arange(6, dtype="float32").reshape(2, 3)


def jump(net, function):
    return net.add("Call", "jump", function)


def bind(net, subgraph, *arguments):
    return net.add("PartialFusion", f"to{subgraph}", *arguments, sub_graph_index=subgraph)


def same(net, x):
    return net.add("MulFusion", "same", x, 1.0)


def branching(if_true, if_false, after=same, condition=None):
    net = Builder("if")
    x = net.input("x", X.shape)
    flag = net.input("flag", (), "bool") if condition is None else net.constant("flag", condition)
    yes, no, rest = map(net.subgraph, ("yes", "no", "rest"))
    jump(net, net.add("Switch", "choose", flag, bind(net, yes, x), bind(net, no, x)))
    for number, work in (yes, if_true), (no, if_false):
        with net.inside(number):
            jump(net, bind(net, rest, work(net, net.input(f"x{number}", ()))))
    with net.inside(rest):
        y = after(net, net.input("joined", ()))
    return net.model(y)


def looping(body, turns=None, after=same, start=lambda net, x: x, stride=1):
    """`state = body(state, i)` for i below `turns`, which is an input unless it is given."""
    net = Builder("loop")
    x = net.input("x", X.shape)
    count = net.input("turns", (), "int32") if turns is None else net.constant("turns", turns)
    test, inner, rest = map(net.subgraph, ("test", "body", "rest"))
    jump(net, bind(net, test, start(net, x), net.constant("zero", 0), count))
    with net.inside(test):
        state, i, count = (net.input(f"test.{name}", ()) for name in "sin")
        more = net.add("Less", "more", i, count)
        jump(net, net.add("Switch", "choose", more, bind(net, inner, state, i, count), bind(net, rest, state)))
    with net.inside(inner):
        state, i, count = (net.input(f"body.{name}", ()) for name in "sin")
        jump(net, bind(net, test, body(net, state, i), net.add("AddFusion", "next", i, np.int32(stride)), count))
    with net.inside(rest):
        y = after(net, net.input("final", ()))
    return net.model(y)


def test_a_loop_is_checked_after_edits_have_left_gaps_among_its_nodes():
    model = looping(lambda net, state, i: net.add("Neg", "flip", state), turns=3).remove("flip")
    assert not engine.check(model).errors
    np.testing.assert_array_equal(engine.run(model, [X])[0], X)


def reshaped(name, *shape):
    return lambda net, x, *_: net.add("Reshape", name, x, shape=shape)


def doubled(net, x, *_):
    return net.add("MulFusion", "double", x, 2.0)


def spec_of(model, node):
    return engine.check(model).nodes[model.node(node).index].outputs[0]


def errors(model):
    return [(error.node, error.rule) for error in engine.check(model).errors]


def failure(model, inputs):
    with pytest.raises(engine.ModelError) as caught:
        engine.run(model, inputs)
    return caught.value.diagnostics[0]


@pytest.mark.parametrize("flag", [True, False])
def test_if_takes_the_branch(flag):
    model = branching(doubled, same)
    assert engine.check(model).outputs[0].shape == X.shape
    np.testing.assert_array_equal(engine.run(model, [X, flag])[0], X * 2 if flag else X)


def test_shapes_are_checked_in_both_branches():
    assert errors(branching(reshaped("a", 4), reshaped("b", 5))) == [("a", "reshape-size"), ("b", "reshape-size")]


def test_branches_of_different_shapes_are_left_to_the_run():
    model = branching(reshaped("a", 6), reshaped("b", 3, 2))
    assert not errors(model)
    assert engine.check(model).outputs[0].shape is None
    assert [engine.run(model, [X, flag])[0].shape for flag in (True, False)] == [(6,), (3, 2)]


def test_branches_of_different_types_are_an_error():
    model = branching(same, lambda net, x: net.add("Less", "less", x, x), after=reshaped("flat", -1))
    assert errors(model) == [("jump", "same-dtype")]


def test_a_dead_branch_raises_no_error():
    model = branching(doubled, reshaped("dead", 5), condition=True)
    assert not errors(model)
    np.testing.assert_array_equal(engine.run(model, [X])[0], X * 2)
    assert errors(branching(doubled, reshaped("dead", 5), condition=False)) == [("dead", "reshape-size")]


def test_an_assert_in_a_branch_fails_only_when_it_runs():
    def refusing(net, x):
        net.add("Assert", "refuse", np.array(False), x, summarize=2)
        return x

    model = branching(doubled, refusing)
    np.testing.assert_array_equal(engine.run(model, [X, True])[0], X * 2)
    assert (
        failure(model, [X, False]).message
        == "refuse stops the run, because refuse.condition is false; it reports [[0, 1]]"
    )


@pytest.mark.parametrize("turns", [0, 1, 5])
def test_loop_runs_its_turns(turns):
    for model, inputs in (looping(doubled), [X, turns]), (looping(doubled, turns), [X]):
        assert engine.check(model).outputs[0].shape == X.shape
        np.testing.assert_array_equal(engine.run(model, inputs)[0], X * 2**turns)


def test_shapes_are_checked_in_a_loop_and_after_it():
    assert errors(looping(reshaped("inside", 5))) == [("inside", "reshape-size")]
    assert errors(looping(doubled, after=reshaped("behind", 5))) == [("behind", "reshape-size")]
    assert not errors(looping(reshaped("never", 5), turns=0))


def test_a_growing_shape_is_deferred():
    def grown(net, x, i):
        return net.add("Concat", "grow", x, X, axis=0)

    model = looping(grown, after=reshaped("fold", 4, 6))
    assert not errors(model)
    assert spec_of(model, "grow").dims is None
    np.testing.assert_array_equal(engine.run(model, [X, 3])[0], np.tile(X, (4, 1)).reshape(4, 6))
    assert failure(model, [X, 2]).node == "fold"


def test_the_counter_is_not_mistaken_for_its_first_value():
    def scaled(net, x, i):
        return net.add("MulFusion", "scale", x, net.add("Gather", "pick", [2.0, 3.0, 5.0], i, axis=0))

    np.testing.assert_array_equal(engine.run(looping(scaled, 3), [X])[0], X * 30)
    assert failure(looping(scaled, 4), [X]).rule == "index-range"


def test_a_tensor_borrowed_from_a_loop_is_not_mistaken_for_its_first_value():
    def after(net, x):
        counter = next(tensor.index for tensor in net.tensors if tensor.name == "test.i")
        return net.add_many("TopKFusion", "top", 2, x, counter, axis=1)[0]

    model = looping(doubled, after=after)
    assert engine.check(model).outputs[0].shape is None
    assert engine.run(model, [X, 2])[0].shape == (2, 2)


def calling(then, inner=lambda net, x: net.add("Reshape", "inner", x, shape=(3, 2))):
    net = Builder("call")
    x = net.input("x", X.shape)
    outer = net.subgraph("outer")
    last = net.subgraph("last")
    y = then(net, net.add("Call", "call", bind(net, outer), x))
    with net.inside(outer):
        jump(net, bind(net, last, doubled(net, net.input("a", ()))))
    with net.inside(last):
        inner(net, net.input("b", ()))
    return net.model(y)


def test_a_call_returns_its_shapes_and_values():
    model = calling(same)
    assert {resolved.status for resolved in engine.check(model).nodes.values()} == {"fine"}
    assert engine.check(model).outputs[0].shape == (3, 2)
    np.testing.assert_array_equal(engine.run(model, [X])[0], X.reshape(3, 2) * 2)
    assert errors(calling(reshaped("behind", 5))) == [("behind", "reshape-size")]
    assert errors(calling(same, reshaped("inner", 5))) == [("inner", "reshape-size")]


def test_a_call_returns_its_type():
    model = calling(lambda net, x: net.add("LogicalNot", "not", x), lambda net, x: net.add("Less", "less", x, 5.0))
    np.testing.assert_array_equal(engine.run(model, [X])[0], X * 2 >= 5)


def test_a_subgraph_can_be_called_twice():
    def again(net, x):
        return net.add("Call", "again", bind(net, 1), net.add("Reshape", "flat", x, shape=(6,)))

    np.testing.assert_array_equal(engine.run(calling(again, same), [X])[0], X.ravel() * 4)


def test_a_call_must_list_what_is_returned():
    model = calling(same, lambda net, x: net.add_many("TopKFusion", "top", 2, x, k=1))
    assert errors(model) == [("call", "output-count")]


def test_recursion_is_refused_and_not_miscomputed():
    model = calling(same, lambda net, x: same(net, net.add("Call", "recurse", bind(net, 2, x))))
    assert failure(model, [X]).rule == "recursive-call"


def test_a_function_that_only_a_run_can_name():
    net = Builder("passed on")
    x = net.input("x", X.shape)
    flag = net.input("flag", (), "bool")
    use, twice, once = map(net.subgraph, ("use", "twice", "once"))
    functions = [bind(net, use, bind(net, number, x)) for number in (twice, once)]
    y = net.add("Call", "call", net.add("Switch", "choose", flag, *functions))
    with net.inside(use):
        jump(net, net.input("f", ()))
    for number, work in (twice, doubled), (once, same):
        with net.inside(number):
            work(net, net.input(f"x{number}", ()))
    for flag, factor in (True, 2), (False, 1):
        np.testing.assert_array_equal(engine.run(net.model(y), [X, flag])[0], X * factor)


def test_debugger_steps_through_turns_and_back():
    model = looping(doubled)
    debugger = engine.Debugger(model, [X, 3])
    for turn in (1, 2, 3):
        debugger.run_to("double")
        assert (debugger.last.visit.subgraph, debugger.last.visit.turn) == (2, turn)
        np.testing.assert_array_equal(debugger.tensor("double:0"), X * 2**turn)
    debugger.back()
    np.testing.assert_array_equal(debugger.peek("double:0"), X * 4)
    debugger.run()
    assert debugger.finished
    np.testing.assert_array_equal(debugger.tensor("same:0"), X * 8)


def test_debugger_steps_out_of_a_call():
    debugger = engine.Debugger(calling(same), [X])
    assert [step.visit.subgraph for step in debugger.steps()] == [0, 0, 1, 1, 1, 2, 0, 0]
    np.testing.assert_array_equal(debugger.tensor("same:0"), X.reshape(3, 2) * 2)


def test_debugger_survives_an_edit_inside_a_loop():
    def summed(net, x, i):
        return net.add("CumSum", "total", x, axis=0)

    debugger = engine.Debugger(looping(summed), [X, 3])
    debugger.run_to("total")
    debugger.run_to("total")
    debugger.edit("total", axis=1)
    assert debugger.last.visit.turn == 2
    np.testing.assert_array_equal(debugger.peek("total:0"), X.cumsum(1).cumsum(1))
    debugger.edit("total", axis=2)
    with pytest.raises(engine.ModelError, match="total names axis 2"):
        debugger.run()
    debugger.undo()
    debugger.run()
    np.testing.assert_array_equal(debugger.tensor("same:0"), X.cumsum(1).cumsum(1).cumsum(1))


def test_a_loop_that_never_ends_is_stopped(monkeypatch):
    monkeypatch.setattr(limits, "LOOP_TURNS", 200)
    model = looping(lambda net, x, i: x, stride=0)
    assert failure(model, [X, 1]).rule == "loop-limit"
    debugger = engine.Debugger(model, [X, 1])
    with pytest.raises(engine.ModelError, match="200 times"):
        debugger.run()
    assert debugger.last.visit.turn == 200
    assert "never ends" in failure(looping(doubled, turns=1, stride=0), [X]).message


def collecting(item=lambda net, i: i, after=lambda net, x: x):
    return looping(
        lambda net, items, i: net.add("TensorListSetItem", "collect", items, i, item(net, i)),
        start=lambda net, x: net.add("TensorListReserve", "empty", element_shape=-1, num_elements=0),
        after=lambda net, items: after(net, net.add("TensorListStack", "stack", items, num_elements=-1)),
    )


def test_a_list_gives_its_type_to_what_follows_the_loop():
    model = collecting(after=lambda net, x: net.add("Gather", "pick", X.ravel() * 10, x, axis=0))
    assert not errors(model)
    assert spec_of(model, "stack").dtype == "int32"
    assert engine.run(model, [X, 4])[0].tolist() == [0, 10, 20, 30]


def test_items_of_different_shapes_cannot_be_stacked():
    model = collecting(lambda net, i: net.add_many("TopKFusion", "top", 2, X, i, axis=1)[0])
    assert failure(model, [X, 2]).message.endswith("the first is [2, 0] and item 1 is [2, 1]")


def test_a_growing_list_takes_linear_memory():
    def kept(turns):
        debugger = engine.Debugger(collecting(), [X, turns])
        lists = [debugger.peek("collect:0") for step in debugger.steps() if step.visit.node.name == "collect"]
        assert [len(items) for items in lists] == list(range(1, turns + 1))
        assert debugger.tensor("stack:0").tolist() == list(range(turns))
        return sum({id(items.base): items.base.nbytes for items in lists}.values())

    assert kept(2000) < 2000 * 8 * 5


def test_two_lists_that_grow_from_one_stay_apart():
    net = Builder("fork")
    empty = net.add("TensorListReserve", "empty", element_shape=-1, num_elements=0)
    one = net.add("TensorListSetItem", "one", empty, 1.0, index=0)
    forks = [net.add("TensorListSetItem", f"fork{x}", one, x, index=1) for x in (2.0, 3.0)]
    stacks = [net.add("TensorListStack", f"stack{items}", items, num_elements=-1) for items in (*forks, one)]
    assert [y.tolist() for y in engine.run(net.model(*stacks), [])] == [[1, 2], [1, 3], [1]]


@pytest.mark.parametrize(
    ("kind", "change", "rule"),
    [
        ("TensorListReserve", {"num_elements": 2**31 - 1}, "too-large"),
        ("TensorListReserve", {"element_shape": (2**30, 2**30)}, "too-large"),
        ("TensorListSetItem", {"index": 2**31 - 1}, "too-large"),
        ("TensorArray", {"size": 2**31 - 1}, "too-large"),
        ("TensorListGetItem", {"index": 3}, "index-range"),
        ("TensorListStack", {"num_elements": 2}, "list-length"),
        ("TensorListFromTensor", {"element_shape": (3,)}, "item-shape"),
        ("TensorArrayWrite", {"index": 2}, "index-range"),
        ("TensorArrayRead", {"index": 0}, "unwritten-item"),
    ],
)
def test_a_bad_list_is_refused_before_it_is_allocated(kind, change, rule):
    model, inputs = engine.example(kind)
    model = model.edit(kind, **change)
    tracemalloc.start()
    error = failure(model, inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (error.node, error.rule) == (kind, rule)
    assert peak < 2**20


@pytest.mark.parametrize("declared", [(3,), (2, 1), ()])
def test_stack_refuses_items_that_contradict_its_element_shape(declared):
    model, inputs = engine.example("TensorListStack")
    found = failure(model.edit("TensorListStack", element_shape=declared), inputs)
    assert (found.node, found.rule) == ("TensorListStack", "item-shape")
    assert f"declares items of shape {list(declared)}, but those of split are [2]" in found.message
