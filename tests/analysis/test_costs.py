import numpy as np

import engine
from engine.analysis.costs import costs


def network():
    net = engine.Builder("net")
    x, weights = net.input("x", (-1, 8, 8, 3)), net.constant("w", np.ones((3, 3, 3, 3), "f4"))
    window = {"kernel_size": (3, 3), "stride": (1, 1), "dilation": (1, 1), "pad_mode": "SAME", "group": 1}
    a = net.add("Conv2DFusion", "a", x, weights, np.ones(3, "f4"), **window, in_channel=3, out_channel=3)
    b = net.add("Conv2DFusion", "b", a, weights, **window, in_channel=3, out_channel=3)
    return net.model(net.add("Reshape", "flat", net.add("AddFusion", "sum", x, b), shape=[-1]))


def test_counts_follow_the_definitions():
    found, tensor_bytes = costs(network().resize([(1, 8, 8, 3)])), 8 * 8 * 3 * 4
    assert [cost.parameters for cost in found.nodes.values()] == [84, 81, 0, 0]
    assert found.nodes[0].multiply_adds == 8 * 8 * 3 * 27
    assert [cost.live_bytes for cost in found.nodes.values()] == [n * tensor_bytes for n in (2, 3, 3, 2)]
    assert found.total[:4] == (84, 2 * 8 * 8 * 3 * 27, 4 * tensor_bytes, 3 * tensor_bytes)
    assert (found.peak_node, found.partial) == (1, {"seconds"})


def test_costs_follow_sizes_and_edits():
    model = network().resize([(2, 8, 8, 3)])
    assert costs(model).nodes[1].multiply_adds == 2 * 8 * 8 * 3 * 27
    strided = costs(model.edit("b", stride=(2, 2)))
    assert strided.nodes[1].multiply_adds == 2 * 4 * 4 * 3 * 27
    assert strided.nodes[2].activation_bytes is None and "activation_bytes" in strided.partial


def test_unknown_is_never_zero():
    found = costs(network())
    assert found.total == (84, None, None, None, None) and found.peak_node is None


def test_time_is_there_for_the_nodes_that_have_run():
    debugger = engine.Debugger(network())
    debugger.run_to("b")
    found = costs(debugger.sized, debugger.timeline)
    assert [cost.seconds is not None for cost in found.nodes.values()] == [True, True, False, False]
    assert "seconds" in found.partial
    debugger.run()
    assert not costs(debugger.sized, debugger.timeline).partial
