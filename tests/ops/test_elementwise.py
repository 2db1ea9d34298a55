"""Elementwise operators, activations and normalisations, against plain Python."""

import math
import operator

import numpy as np
import pytest

import engine
from engine.kernels.activations import FUNCTIONS
from engine.kernels.pieces import PIECE
from engine.model.builder import Builder


def single(kind, *arrays, layout="NHWC", **parameters):
    net = Builder("test")
    inputs = [net.input(f"in{place}", x.shape, x.dtype, layout) for place, x in enumerate(arrays)]
    return net.model(net.add(kind, "node", *inputs, **parameters))


def run(kind, *arrays, **parameters):
    before = [x.copy() for x in arrays]
    (y,) = engine.run(single(kind, *arrays, **parameters), list(arrays))
    np.testing.assert_equal(list(arrays), before)
    return y


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype("f4")


def ones(*shape, dtype="f4"):
    return np.ones(shape, dtype)


def each(function, *arrays):
    return np.array(np.frompyfunc(function, len(arrays), 1)(*(x.astype(object) for x in arrays)), "f8")


def close(actual, expected, atol=2e-6):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual.astype("f8"), expected, rtol=1e-5, atol=atol)


BINARY = {
    "AddFusion": operator.add, "SubFusion": operator.sub, "MulFusion": operator.mul, "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod, "Mod": math.fmod, "Maximum": max, "Minimum": min, "Equal": operator.eq,
    "NotEqual": operator.ne, "Less": operator.lt, "LessEqual": operator.le, "Greater": operator.gt,
    "GreaterEqual": operator.ge, "SquaredDifference": lambda a, b: (a - b) ** 2,
}  # fmt: skip


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("kind", BINARY)
def test_binary_operators_broadcast(kind, dtype):
    random = np.random.default_rng(1)
    for _ in range(10):
        shape = random.integers(1, 4, random.integers(5))
        shapes = [np.where(random.random(len(shape)) < 0.3, 1, shape)[random.integers(2) :] for _ in "ab"]
        a, b = (np.array(random.choice([-7, -3, -2, 2, 3, 9], tuple(sizes)), dtype) for sizes in shapes)
        close(run(kind, a, b), each(BINARY[kind], a, b))


def test_integer_division_drops_the_fraction_exactly():
    a, b = np.array([-7, 7, -7, 2**31 - 1], "i4"), np.array([2, -2, -2, 1], "i4")
    assert run("DivFusion", a, b).tolist() == [-3, -3, 3, 2**31 - 1]


@pytest.mark.parametrize("size", [1, 1e5, 1e20])
def test_float_remainders_are_exact(size):
    a, b = normal(200) * np.float32(size), normal(200, seed=1)
    np.testing.assert_array_equal(run("FloorMod", a, b), each(operator.mod, a, b).astype("f4"))


@pytest.mark.parametrize("exponent", [-2, 0, 1, 2, 3, 8, 9])
def test_whole_powers_of_negative_cells(exponent):
    x = normal(20)
    y = run("PowFusion", x, np.array(exponent, "f4"), scale=2.0, shift=-9.0)
    close(y, each(lambda v: (2 * v - 9) ** exponent, x))


def sigmoid(v):
    return (1 + math.tanh(v / 2)) / 2


ACTIVATIONS = {
    "NO_ACTIVATION": lambda v: v,
    "LINEAR": lambda v: v,
    "RELU": lambda v: max(v, 0),
    "RELU6": lambda v: min(max(v, 0), 6),
    "RELU1": lambda v: min(max(v, -1), 1),
    "ABS": abs,
    "SIGN": lambda v: (v > 0) - (v < 0),
    "HARD_TANH": lambda v: min(max(v, -2), 3),
    "LEAKY_RELU": lambda v: v if v > 0 else v * 1.5,
    "THRESHOLDRELU": lambda v: v if v > 1.5 else 0,
    "ELU": lambda v: v if v > 0 else 1.5 * math.expm1(v),
    "CELU": lambda v: v if v > 0 else 1.5 * math.expm1(v / 1.5),
    "SELU": lambda v: 1.05070098 * (v if v > 0 else 1.67326324 * math.expm1(v)),
    "SIGMOID": sigmoid,
    "SWISH": lambda v: v * sigmoid(v),
    "FAST_GELU": lambda v: v * sigmoid(1.702 * v),
    "HSIGMOID": lambda v: min(max(v / 6 + 0.5, 0), 1),
    "HSWISH": lambda v: v * min(max(v / 6 + 0.5, 0), 1),
    "TANH": math.tanh,
    "SOFTSIGN": lambda v: v / (1 + abs(v)),
    "SOFTPLUS": lambda v: v if v > 40 else math.log1p(math.exp(v)),
    "GELU": lambda v: v * math.erfc(-v / math.sqrt(2)) / 2,
}
SWEEP = np.array([*np.linspace(-8, 8, 4001), -1e30, -1e4, -100, 100, 1e4, 1e30], "f4")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_activations_and_their_lessons(name):
    settings = {
        "activation_type": name,
        "alpha": 1.5,
        "min_val": -2.0,
        "max_val": 3.0,
        "approximate": False,
        "beta": 0.0,
    }
    expected = each(ACTIVATIONS[name], SWEEP)
    close(run("Activation", SWEEP, **settings), expected, atol=1e-6)
    close(run("Activation", np.array(SWEEP[0]), **settings), expected[0])
    scope = {"np": np, "x": SWEEP[:-6].astype("f8"), **settings}
    exec(FUNCTIONS[name].statements, scope)
    close(scope["y"], expected[:-6])


@pytest.mark.parametrize("name", [name for name, function in FUNCTIONS.items() if not function.settings] + ["GELU"])
def test_fused_activations_work_in_place(name):
    x = SWEEP[::50]
    close(run("AddFusion", x, x, activation_type=name), each(ACTIVATIONS[name], x + x))


def test_erf_is_within_a_millionth():
    x = np.append(SWEEP, np.array([np.inf, -np.inf], "f4"))
    assert np.abs(run("Erf", x) - each(math.erf, x)).max() < 1e-6


@pytest.mark.parametrize("channels", [3, 96, 1000])
def test_pieces_cover_a_large_input(channels):
    x, scale, offset = normal(5 * PIECE // channels + 1, channels), normal(channels, seed=1), normal(channels, seed=2)
    close(run("ScaleFusion", x, scale, offset, axis=1, activation_type="RELU"), np.maximum(x * scale + offset, 0))
    close(run("SubFusion", x, scale[None]), x - scale)
    close(run("Less", x, scale), x < scale)
    close(run("PReLUFusion", x, scale), np.where(x > 0, x, x * scale))
    close(run("Activation", x.T, activation_type="SIGMOID"), (1 + np.tanh(x.T / 2)) / 2)


@pytest.mark.parametrize("offset", [0, -90, 90, 1e4])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_softmax_far_from_zero(axis, offset):
    def logs(row):
        row = row.astype("f8") - row.max()
        return row - math.log(math.fsum(map(math.exp, row)))

    x = normal(3, 4, 5) * 3
    x[1] += offset
    expected = np.apply_along_axis(logs, axis, x)
    close(run("LogSoftmax", x, axis=axis), expected)
    close(run("Softmax", x, axis=(axis,)), np.exp(expected))


def standard(block):
    block = block.astype("f8")
    return (block - block.mean()) / math.sqrt(block.var() + 1e-5)


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_group_and_instance_norm(groups, layout):
    x, gamma, beta, width = normal(2, 3, 4, 6) + 5, normal(6, seed=1), normal(6, seed=2), 6 // groups
    expected = np.empty(x.shape)
    for image, group in np.ndindex(2, groups):
        part = slice(group * width, (group + 1) * width)
        expected[image, ..., part] = standard(x[image, ..., part]) * gamma[part] + beta[part]
    order = (0, 3, 1, 2) if layout == "NCHW" else (0, 1, 2, 3)
    kind, count = ("InstanceNorm", {}) if groups == 6 else ("GroupNormFusion", {"num_groups": groups})
    close(run(kind, x.transpose(order), gamma, beta, layout=layout, epsilon=1e-5, **count), expected.transpose(order))


@pytest.mark.parametrize(("norm", "params"), list(np.ndindex(3, 3)))
def test_layer_norm_on_any_axes(norm, params):
    x = normal(2, 3, 4)
    gamma, beta = normal(*x.shape[params:], seed=1), normal(*x.shape[params:], seed=2)
    expected = np.empty(x.shape)
    for outer in np.ndindex(x.shape[:norm]):
        expected[outer] = standard(x[outer])
    y = run("LayerNormFusion", x, gamma, beta, begin_norm_axis=norm, begin_params_axis=params)
    close(y, expected * gamma + beta)


@pytest.mark.parametrize("radius", [0, 2, 10**12])
def test_lrn_stops_at_the_edges(radius):
    x = normal(7)
    sums = np.array([sum(x[other] ** 2 for other in range(7) if abs(other - c) <= radius) for c in range(7)])
    close(run("LRN", x, depth_radius=radius, bias=2.0, alpha=0.5, beta=0.75), x / (2 + sums / 2) ** 0.75)


@pytest.mark.parametrize(
    ("kind", "arrays", "parameters", "words"),
    [
        ("AddFusion", [ones(1, 4, 5, 3), ones(1, 4, 6, 3)], {}, "widths that agree or are 1: 5 from in0, 6 from in1"),
        ("AddFusion", [ones(2), ones(2)], {"activation_type": "LEAKY_RELU"}, "fuses LEAKY_RELU, which needs"),
        ("MulFusion", [ones(2, dtype="i4")] * 2, {"activation_type": "TANH"}, "works on floats, but in0 is int32"),
        ("Mod", [ones(2, dtype="i4"), np.zeros(2, "i4")], {}, "divides integers, and in1 holds a 0"),
        ("Clip", [ones(2)], {"min": 3.0, "max": 1.0}, "lower bound of 3, which is not at or below"),
        ("BiasAdd", [ones(2, 3), ones(4)], {}, "in0 has 3 channels, but in1 has 4 values"),
        ("ScaleFusion", [ones(2, 3), ones(3)], {"axis": 0}, r"where in0 has \[2\], but in1 has \[3\]"),
        ("GLU", [ones(2, 5)], {}, "has the odd size 5"),
        ("GroupNormFusion", [ones(1, 6), ones(6), ones(6)], {"num_groups": 4}, "4 equal groups of 6 channels"),
        ("Cast", [ones(2), ones(1, dtype="i4")], {}, "in1 is not a constant"),
    ],
)
def test_errors_give_the_numbers(kind, arrays, parameters, words):
    with pytest.raises(engine.ModelError, match=words):
        run(kind, *arrays, **parameters)


@pytest.mark.parametrize(("a", "rules"), [([7, 8], []), ([-8, 8], []), ([-7, 8], ["floor-div-int32"])])
def test_known_quotients_are_warned_of_only_if_they_differ(a, rules):
    net = Builder("test")
    model = net.model(net.add("FloorDiv", "node", a, [2]))
    assert [found.rule for found in engine.check(model).diagnostics] == rules


@pytest.mark.parametrize(
    ("kind", "cell", "sentence"),
    [
        ("FloorMod", (1,), "y[1] = (-7) % 3 = 2"),
        ("ScaleFusion", (1, 2), "y[1,2] = 6×(-1) + 5 = -1"),
        ("Clip", (0,), "y[0] = clip(-3, 0, 6) = 0"),
        ("FusedBatchNorm", (1, 1), "y[1,1] = (30 - 20) / sqrt(100 + 0)×2 + 10 = 12"),
    ],
)
def test_sums_are_spelled(kind, cell, sentence):
    assert engine.Debugger(*engine.example(kind)).provenance(kind).behind(cell).sentence == sentence
