"""Large graphs and little memory. `python -m benchmarks` has the timings."""

import gc
import json
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import engine
from benchmarks.graphs import chain, fan
from engine.base import memory
from inspector.views.topology import drawing_of

MB = 2**20
ROW = np.arange(8, dtype="f4")[None]


@pytest.fixture(autouse=True)
def empty_budget():
    engine.set_budget(1024 * MB)
    yield
    engine.set_budget(1024 * MB)


@pytest.fixture
def no_collector():
    """What is released must be released at once, and not by a collection that may come much later."""
    gc.disable()
    yield
    gc.enable()


def test_a_deep_chain_needs_no_recursion():
    depth = 3 * sys.getrecursionlimit()
    model = engine.load(engine.to_bytes(chain(depth)))
    assert engine.check(model).verdict == "shapes OK"
    assert json.loads(drawing_of(model).geometry.content)["repeats"] == [1, 1, depth]
    np.testing.assert_array_equal(engine.run(model, [ROW])[0], ROW + depth)
    debugger = engine.Debugger(model, [ROW])
    np.testing.assert_array_equal(debugger.tensor(f"add_{depth - 1}"), ROW + depth)
    debugger.edit("add_0", b=5)
    np.testing.assert_array_equal(debugger.tensor(f"add_{depth - 1}"), ROW + depth + 4)


def test_a_node_may_have_thousands_of_inputs():
    (joined,) = engine.run(engine.load(engine.to_bytes(fan(3001))), [ROW])
    np.testing.assert_array_equal(joined, np.tile(-ROW, (3000, 1)))


@pytest.mark.parametrize("budget", [0, 10_000, 40_000])
def test_eviction_goes_unnoticed(budget):
    engine.set_budget(budget)
    x = np.arange(1000, dtype="f4")[None]
    debugger = engine.Debugger(chain(40, x.size), [x])
    debugger.run()
    for number in np.random.default_rng(0).permutation(40):
        np.testing.assert_array_equal(debugger.peek(f"add_{number}"), x + number + 1)
        assert memory.kept_bytes() <= budget
    assert debugger.cursor == 40


def traced(work):
    """The bytes that are still held afterwards, and the most that were held at once."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()


def test_a_run_holds_only_the_tensors_that_it_still_needs():
    model, inputs = chain(50, MB // 4), [np.zeros((1, MB // 4), "f4")]
    engine.run(model, inputs)
    assert traced(lambda: engine.run(model, inputs))[1] < 4 * MB


def test_stepping_on_and_on_does_not_grow():
    engine.set_budget(20_000)
    debugger = engine.Debugger(chain(50))

    def passes(seeds):
        for seed in seeds:
            debugger.restart()
            debugger.generate("random", seed)
            debugger.run()

    passes([0])
    assert traced(lambda: passes(range(1, 101)))[0] < 300_000  # the keys alone of 5,000 steps take more


def dense(path, size=512):
    net = engine.Builder("dense")
    engine.save(net.model(net.add("MatMulFusion", "dense", net.input("x", (1, size)), np.eye(size, dtype="f4"))), path)
    return path


def test_a_check_reads_no_weights(tmp_path):
    path = dense(tmp_path / "dense.ms", 1024)
    assert traced(lambda: engine.check(engine.load(path)))[1] < path.stat().st_size / 10


def test_tensors_and_weights_go_with_the_last_debugger(tmp_path, no_collector):
    debugger = engine.Debugger(engine.load(dense(tmp_path / "dense.ms")))
    debugger.edit("dense", activation_type="RELU")
    debugger.run()
    twin, result, kept = debugger.fork(), weakref.ref(debugger.peek("dense")), memory.kept_bytes()
    assert kept > MB
    del debugger
    assert twin.peek("dense") is result()
    assert memory.kept_bytes() == kept
    del twin
    assert (memory.kept_bytes(), result()) == (0, None)


def test_the_engine_leaves_the_garbage_collector_alone(monkeypatch):
    """Its state belongs to the whole process, so threads that each switch it can leave it off for good."""
    for switch in ("disable", "enable", "freeze", "set_threshold"):
        monkeypatch.setattr(gc, switch, lambda *_, switch=switch: pytest.fail(f"gc.{switch} was called"))
    model = engine.load(engine.to_bytes(chain(20)))
    assert not engine.check(model).errors
    engine.run(model, [ROW])
    engine.Debugger(model, [ROW]).run()


def test_threads_that_share_a_debugger_find_the_same_steps():
    debugger, found = engine.Debugger(chain(2000), [ROW]), []
    threads = [threading.Thread(target=lambda: found.append(debugger.tensor("add_1999"))) for _ in range(4)]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_array_equal(found, [ROW + 2000] * 4)
    assert [(step.number, step.visit.node.index) for step in debugger.timeline.steps] == [(n, n) for n in range(2000)]


def test_names_and_readers_follow_an_edit_that_copies_a_constant():
    model = chain(3)
    one = model.tensor("one").index
    edited = model.edit("add_1", b=2)
    assert (model.consumers[one], edited.consumers[one]) == ([0, 1, 2], [0, 2])
    assert edited.consumers[edited.tensor("add_1.b").index] == [1]
    assert edited.node("add_1") is edited.nodes[1]
