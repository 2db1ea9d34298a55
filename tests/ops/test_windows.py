"""Window, matrix and recurrent operators, on random configurations, against plain loops and perturbation."""

import numpy as np
import pytest

import engine
from engine.base.dim import Dim
from engine.inference.stages import real_inputs
from engine.ir.spec import Spec
from engine.kernels.convolving import convolution, convolve_transposed
from engine.kernels.windows import slide_over
from engine.opdef.samples import Sample, constant, digits

CONV = {"stride": (1, 1), "dilation": (1, 1), "group": 1}


def noise(*shape):
    return Sample(shape, pattern="random")


def between(rng, low, high, count):
    return tuple(rng.integers(low, high + 1, count).tolist())


def pick(rng, *options):
    return options[rng.integers(len(options))]


def filtering(rng, kind):
    group, depth, share = between(rng, 1, 2, 3)
    channels = group * depth
    count = group * share
    recipe = {
        "stride": between(rng, 1, 3, 2),
        "dilation": between(rng, 1, 2, 2),
        "group": group,
        "pad_mode": pick(rng, "PAD", "PAD", "SAME", "VALID"),
        "pad_list": between(rng, 0, 2, 4),
        "x": digits(pick(rng, 1, 2), *between(rng, 1, 5, 2), channels),
        "w": constant(digits(count, *between(rng, 1, 3, 2), depth, low=1)),
        "bias": constant(digits(count)),
    }
    if kind == "Conv2dTransposeFusion":
        recipe["x"] = digits(1, *between(rng, 1, 3, 2), channels)
        recipe["w"] = constant(digits(channels, *between(rng, 1, 3, 2), share, low=1))
        recipe["output_paddings"] = between(rng, 0, 1, 2)
    return recipe


def pooling(rng, kind):
    return {
        "x": digits(pick(rng, 1, 2), *between(rng, 1, 6, 2), 2, low=-9),
        "kernel_size": between(rng, 1, 4, 2),
        "strides": between(rng, 1, 3, 2),
        "pad": between(rng, 0, 2, 4),
        "pad_mode": pick(rng, "PAD", "PAD", "SAME", "VALID"),
        "round_mode": pick(rng, "FLOOR", "CEIL"),
        "is_global": rng.random() < 0.1,
    }


def resizing(rng, kind):
    return {
        "x": digits(1, *between(rng, 1, 5, 2), 2),
        "size": between(rng, 1, 7, 2),
        "method": pick(rng, "LINEAR", "NEAREST", "CUBIC"),
        "coordinate_transform_mode": pick(rng, "ASYMMETRIC", "ALIGN_CORNERS", "HALF_PIXEL"),
        "nearest_mode": pick(rng, "NORMAL", "FLOOR", "CEIL", "ROUND_HALF_UP", "ROUND_HALF_DOWN"),
        "cubic_coeff": pick(rng, -0.5, -0.75),
        "exclude_outside": pick(rng, 0, 1),
    }


def multiplying(rng, kind):
    rows, depth, columns = between(rng, 1, 3, 3)
    left = pick(rng, False, True)
    right = pick(rng, False, True)
    return {
        "a": digits(*pick(rng, (), (2,), (2, 1)), *(rows, depth)[:: -1 if left else 1], low=1),
        "b": digits(*pick(rng, (), (1,), (2,)), *(depth, columns)[:: -1 if right else 1], low=1),
        "bias": constant(digits(columns)),
        "transpose_a": left,
        "transpose_b": right,
    }


def connecting(rng, kind):
    x = digits(2, 4, 2)
    w = constant(digits(3, pick(rng, 2, 4, 8, 16), low=1))
    return {"x": x, "w": w, "use_axis": pick(rng, False, True), "axis": pick(rng, 1, 2)}


def recurring(rng, kind):
    steps, batch, width, hidden = between(rng, 1, 4, 4)
    directions = pick(rng, 1, 2)
    rows = hidden * (4 if kind == "LSTM" else 3)
    states = {name: noise(directions, batch, hidden) for name in ("hc" if kind == "LSTM" else "h")}
    weights = {"w": noise(directions, rows, width), "r": noise(directions, rows, hidden)}
    others = {"bidirectional": directions == 2, "outputs": 1 + len(states)}
    return {"x": noise(steps, batch, width), "bias": noise(directions, 2 * rows)} | weights | states | others


RECIPES = {
    "Conv2DFusion": filtering,
    "Conv2dTransposeFusion": filtering,
    "AdderFusion": filtering,
    "MaxPoolFusion": pooling,
    "AvgPoolFusion": pooling,
    "Resize": resizing,
    "MatMulFusion": multiplying,
    "FullConnection": connecting,
    "LSTM": recurring,
    "GRU": recurring,
}
EXACT = [kind for kind in RECIPES if RECIPES[kind] is not recurring]


def valid_nodes(kind, count):
    """The populated operator, its data, its outputs and their provenance, for random recipes that are valid."""
    rng = np.random.default_rng(0)
    while count:
        model, inputs = engine.example(kind, RECIPES[kind](rng, kind))
        if not engine.check(model).errors:
            debugger = engine.Debugger(model, inputs)
            count = count - 1
            resolved, arrays, outputs = debugger.values(kind)
            yield resolved.op, real_inputs(debugger.sized, resolved, arrays), outputs, debugger.provenance(kind)


@pytest.mark.parametrize("kind", RECIPES)
def test_agrees_with_the_loops_of_its_lesson(kind):
    for op, data, outputs, _ in valid_nodes(kind, 40):
        scope = {"np": np, "bias": None, **dict(zip(op.signature.names, data)), **op.populated}
        exec(op.numpy, scope)
        for place, y in enumerate(outputs):
            np.testing.assert_allclose(y, scope.get("y", scope.get(f"y{place}")), atol=1e-4, err_msg=str(op.populated))


@pytest.mark.parametrize("kind", EXACT)
def test_a_cell_feeds_exactly_what_changes_with_it(kind):
    rng = np.random.default_rng(1)
    for op, data, _, provenance in valid_nodes(kind, 25):
        data = [rng.uniform(1, 2, x.shape) for x in data]
        base = op.compute(*data)
        for place, x in enumerate(data):
            for cell in {tuple(rng.integers(x.shape)) for _ in range(6)}:
                disturbed = x.copy()
                disturbed[cell] = 1e6
                changed = np.abs(op.compute(*data[:place], disturbed, *data[place + 1 :]) - base) > 1e-3
                np.testing.assert_array_equal(provenance.fed_by(op.positions[place], cell)[0], changed)


@pytest.mark.parametrize("kind", [kind for kind in EXACT if kind not in ("Resize", "AdderFusion")])
def test_the_spelled_sum_gives_the_value(kind):
    rng = np.random.default_rng(2)
    for _, _, (y,), provenance in valid_nodes(kind, 30):
        for cell in {tuple(rng.integers(y.shape)) for _ in range(4)}:
            spelled = provenance.behind(cell).sentence.split(" = ")[1].replace("×", "*")
            assert "cell" not in spelled
            assert eval(spelled, {"max": lambda *cells: max(cells)}) == pytest.approx(y[cell])


@pytest.mark.parametrize("kind", ["Conv2DFusion", "MaxPoolFusion", "AvgPoolFusion"])
def test_a_window_is_whole_once_its_padding_is_counted(kind):
    for op, data, (y,), provenance in valid_nodes(kind, 30):
        cells = np.prod(op.kernel_size) * (data[1].shape[3] if len(data) > 1 else 1)
        for corner in ((0, 0, 0, 0), tuple(size - 1 for size in y.shape)):
            origins = provenance.behind(corner)
            assert (origins.masks[0] if origins.padded is None else origins.padded).sum() == cells


@pytest.mark.parametrize(
    ("window", "rows"),
    [
        ({"is_global": True}, 5),
        ({"kernel_size": (6, 8), "strides": (6, 8), "pad": (1, 0, 1, 0)}, 5),
        ({"kernel_size": (5, 7), "strides": (5, 7), "pad": (1, 0, 0, 0)}, 4),
    ],
)
def test_a_lone_window_gives_the_mean_of_its_own_cells_in_every_run(window, rows):
    net = engine.Builder("lone")
    model = net.model(net.add("AvgPoolFusion", "pool", net.input("x", (2, 5, 7, 3)), **window))
    for x in np.random.default_rng(5).standard_normal((4, 2, 5, 7, 3), "f4"):
        x[0, 4, 6, 1] = np.inf
        np.testing.assert_allclose(engine.run(model, [x])[0], x[:, :rows].mean((1, 2), keepdims=True), atol=1e-6)


def test_the_sum_shows_the_bias_and_the_activation():
    recipe = engine.ops.OPERATORS["Conv2DFusion"].example | {"x": Sample((1, 2, 2, 1)), "activation_type": "RELU"}
    origins = engine.Debugger(*engine.example("Conv2DFusion", recipe)).provenance("Conv2DFusion").behind((0, 0, 0, 0))
    assert origins.sentence == "y[0,0,0,0] = relu(0×1 + 1×2 + 2×(-1) + 3×3 + 1) = 10"


def windows_on(x, kernel=3, stride=1, dilation=1, pads=(1, 1, 1, 1)):
    return slide_over(Spec(x.shape, x.dtype), (kernel, kernel), (stride, stride), (dilation, dilation), "PAD", pads)


def convolve(x, w, windows, group):
    return convolution(x.shape, w.shape, x.dtype, windows, group)(x, w)


@pytest.mark.parametrize(("group", "count"), [(1, 3), (2, 6), (4, 4), (4, 8)])
def test_the_transposed_kernel_is_the_adjoint(group, count):
    rng = np.random.default_rng(4)
    x = rng.standard_normal((2, 9, 8, 4))
    w = rng.standard_normal((count, 3, 3, 4 // group))
    windows = windows_on(x, stride=2, dilation=2, pads=(1, 2, 0, 1))
    y = convolve(x, w, windows, group)
    probe = rng.standard_normal(y.shape)
    assert np.vdot(y, probe) == pytest.approx(np.vdot(x, convolve_transposed(probe, w, windows, group)))


def test_a_gru_stops_each_sequence_at_its_length():
    weights = {"w": noise(2, 6, 3), "r": noise(2, 6, 2), "bias": noise(2, 12), "bidirectional": True, "outputs": 2}
    model, (x, *shared, h) = engine.example(
        "GRU", {"x": noise(4, 2, 3), "h": noise(2, 2, 2), "lengths": (4, 2)} | weights
    )
    y, last = engine.run(model, [x, *shared, h])
    alone, _ = engine.example("GRU", {"x": noise(2, 1, 3), "h": noise(2, 1, 2)} | weights)
    short_y, short_last = engine.run(alone, [x[:2, 1:], *shared, h[:, 1:]])
    np.testing.assert_allclose(y[:2, :, 1:], short_y, atol=1e-6)
    np.testing.assert_allclose(last[:, 1:], short_last, atol=1e-6)
    assert not y[2:, :, 1].any()


def test_sizes_keep_their_arithmetic():
    def written(size):
        return size.formula.format(*map(written, size.terms)) if getattr(size, "terms", ()) else str(int(size))

    windows = slide_over(Spec((1, Dim(13), Dim(13), 1), np.dtype("f4")), (2, 2), (2, 2), (1, 1), "VALID", (0,) * 4)
    assert (windows.places[0], written(windows.places[0])) == (6, "13 + 0 + 0 - 2 // 2 + 1")


@pytest.mark.parametrize(
    ("kind", "recipe", "message"),
    [
        (
            "Conv2DFusion",
            {"x": noise(1, 5, 5, 4), "w": noise(8, 3, 3, 3)} | CONV,
            "gets 4 channel(s) from x, but its weights w expect 3",
        ),
        (
            "Conv2DFusion",
            {"x": noise(1, 4, 9, 1), "w": noise(1, 3, 3, 1)} | CONV | {"dilation": (2, 2)},
            "has a window that spans 5 along H, but x has only 4",
        ),
        (
            "Conv2dTransposeFusion",
            {"x": noise(1, 2, 2, 1), "w": noise(1, 2, 2, 1), "pad_list": (0, 0, 2, 1)} | CONV,
            "cuts 2 and 1 off along W, which leaves nothing of the 3 it makes",
        ),
        (
            "MaxPoolFusion",
            {"x": noise(1, 5, 5, 1), "kernel_size": (2, 2), "strides": (2, 2), "pad": (1,) * 4, "round_mode": "CEIL"},
            "has a window with only padding in it: along H the last starts at 5, and x has 5",
        ),
        ("Resize", {"x": noise(1, 2, 2, 1), "size": (0.1, 2.0)}, "needs a new height and width of at least 1"),
        ("MatMulFusion", {"a": noise(2, 3), "b": noise(4, 5)}, "multiplies rows of 3 from a by columns of 4 from b"),
        (
            "FullConnection",
            {"x": noise(1, 4, 4), "w": noise(2, 9), "use_axis": True, "axis": 1},
            "flattens [1, 4, 4] from x into rows of 16, but its weights w expect 9",
        ),
    ],
)
def test_errors_give_the_numbers(kind, recipe, message):
    (error,) = engine.check(engine.example(kind, recipe)[0]).errors
    assert error.message.startswith(f"{kind} {message}")
