"""What the debugger knows beside its cursor: shapes that a run decided, and values that are quick to compute."""

import numpy as np
import pytest

import engine
import sample_models
from engine.analysis.costs import costs
from engine.execution.observed import observed


def test_a_run_decides_deferred_shapes_and_their_costs():
    net = engine.Builder("net")
    places = net.add("Cast", "real", net.add("NonZero", "places", net.input("x", (2, 3), "bool")), np.int32(43))
    model = net.model(net.add("MatMulFusion", "product", np.ones((5, 2), "float32"), places))
    debugger = engine.Debugger(model, [np.array([[1, 0, 1], [0, 0, 1]], bool)])
    assert "deferred" in observed(debugger.timeline).verdict
    assert "live_bytes" in costs(debugger.sized, debugger.timeline).partial
    debugger.run()
    report = observed(debugger.timeline)
    assert {resolved.status for resolved in report.nodes.values()} == {"fine"}
    assert [y.shape for y in report.outputs] == [(5, 3)]
    assert not costs(debugger.sized, debugger.timeline).partial
    assert costs(debugger.sized, debugger.timeline).total.multiply_adds == 5 * 2 * 3
    assert "deferred" in debugger.report.verdict

    debugger.generate("random", 5)
    assert "deferred" in observed(debugger.timeline).verdict


def test_the_cursor_comes_back_after_an_invalid_value_unless_it_was_moved():
    debugger = engine.Debugger(engine.load(sample_models.path("shape_classifier")))
    debugger.run()
    debugger.edit("conv1", stride=(0, 1))
    assert debugger.cursor == 1
    debugger.edit("conv1", stride=(2, 1))
    assert debugger.finished
    debugger.edit("conv1", stride=(0, 1))
    debugger.back()
    debugger.undo()
    assert debugger.cursor == 0


@pytest.mark.parametrize(("side", "quick"), [(8, True), (4096, False)])
def test_only_small_work_is_done_ahead_of_the_cursor(side, quick):
    net = engine.Builder("net")
    x = net.input("x", (side, side))
    small = net.add("Abs", "aside", net.input("y", (2,)))
    wrong = net.add("Reshape", "wrong", net.add("MatMulFusion", "product", x, x), shape=(3,))
    debugger = engine.Debugger(net.model(net.add("Neg", "blocked", wrong), small), {"y": np.float32([-1, 2])})
    found = [bool(debugger.quick_step(name, 0.25)) for name in ("product", "wrong", "blocked", "aside")]
    assert found == [quick, quick, False, True]
    assert debugger.values("aside")[2][0].tolist() == [1, 2]
    assert debugger.cursor == 0
