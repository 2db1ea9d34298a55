"""A run writes a result over an input that is no longer needed. No view, output, input or weight may change by it."""

import numpy as np

import engine

SHAPE = (1, 6, 6, 6)
POINTWISE = {"stride": (1, 1), "dilation": (1, 1), "group": 1}


def random_node(net, name, rng, first, second):
    """A new tensor, and its values by numpy."""
    (a, x), (b, y) = first, second
    w = rng.standard_normal((6, 1, 1, 6), "f4") / 3
    return [
        lambda: (net.add("AddFusion", name, a, b), x + y),
        lambda: (net.add("SubFusion", name, a, b), x - y),
        lambda: (net.add("MulFusion", name, a, w.transpose(1, 0, 2, 3).copy()), x * w.transpose(1, 0, 2, 3)),
        lambda: (net.add("Activation", name, a, activation_type="RELU"), np.maximum(x, 0)),
        lambda: (net.add("Activation", name, a, activation_type="NO_ACTIVATION"), x),
        lambda: (net.add("Conv2DFusion", name, a, w, **POINTWISE), x @ w[:, 0, 0].T),
        lambda: (net.add("Reshape", name, a, np.array(SHAPE, "i4")), x),
        lambda: (net.add("Transpose", name, a, np.array([0, 2, 1, 3], "i4")), x.swapaxes(1, 2)),
    ][rng.integers(8)]()


def test_random_graphs_of_arithmetic_and_views_agree_with_numpy_on_every_run():
    rng = np.random.default_rng(0)
    for _ in range(200):
        net = engine.Builder("net")
        x = rng.standard_normal(SHAPE, "f4")
        tensors = [(net.input("x", SHAPE), x.astype("f8"))]
        for number in range(12):
            first, second = (tensors[-1 - rng.integers(min(4, len(tensors)))] for _ in range(2))
            tensors.append(random_node(net, f"n{number}", rng, first, second))
        outputs = [tensors[rng.integers(1, 12)], tensors[-1]]
        model = net.model(*(tensor for tensor, _ in outputs))
        for _ in range(3):
            for actual, (_, expected) in zip(engine.run(model, [x]), outputs, strict=True):
                np.testing.assert_allclose(actual, expected, atol=1e-4)
        np.testing.assert_array_equal(x, tensors[0][1])


def test_one_constant_can_be_both_the_filter_and_the_bias():
    net = engine.Builder("net")
    both = net.constant("both", np.full((1, 1, 1, 1), 3, "f4"))
    model = net.model(net.add("Conv2DFusion", "conv", net.input("x", (1, 9, 9, 1)), both, both, **POINTWISE))
    for _ in range(3):
        np.testing.assert_array_equal(engine.run(model, [np.full((1, 9, 9, 1), 2, "f4")])[0], 9)
