import numpy as np
import pytest

import engine
from engine.inference.stages import resolve
from tests import exports


@pytest.mark.parametrize("stem", exports.CASES)
def test_every_node_is_as_if_resolved_alone(stem):
    model = exports.load(stem)
    for found in engine.check(model).inferred.values():
        alone = resolve(model, found.node, found.inputs)
        assert (found.status, found.diagnostics) == (alone.status, alone.diagnostics)
        assert len(found.outputs) == len(alone.outputs)
        assert all(ours.same(theirs) for ours, theirs in zip(found.outputs, alone.outputs))
        if alone.op:
            assert found.op.node is found.node
            assert repr(found.op.populated) == repr(alone.op.populated)
            assert [x.tensor for x in found.op.inputs] == [x.tensor for x in alone.op.inputs]
            assert [x.tensor for x in found.op.operands.values()] == [x.tensor for x in alone.op.operands.values()]


def test_nodes_that_look_alike_keep_their_own_weights():
    rng = np.random.default_rng(0)
    x, first, second = rng.normal(size=(3, 12, 12)).astype("float32")
    net = engine.Builder("twins")
    start = net.input("x", x.shape)
    ends = [
        net.add("MatMulFusion", name, start, net.constant(f"{name}.w", w)) for name, w in zip("ab", (first, second))
    ]
    np.testing.assert_allclose(engine.run(net.model(*ends), [x]), [x @ first, x @ second], atol=1e-5)


def test_each_of_two_like_nodes_gets_its_warning():
    net = engine.Builder("twins")
    x = net.input("x", (2, 3, 4))
    report = engine.check(net.model(*(net.add("Softmax", name, x, axis=(-2,)) for name in "ab")))
    assert [found.node for found in report.warnings if found.rule == "softmax-negative-axis"] == ["a", "b"]


def test_like_random_nodes_give_different_values():
    net = engine.Builder("twins")
    x = net.input("x", (100,))
    first, second = engine.run(
        net.model(*(net.add("RandomNormal", name, x, scale=1.0) for name in "ab")), [np.zeros(100)]
    )
    assert not np.array_equal(first, second)
