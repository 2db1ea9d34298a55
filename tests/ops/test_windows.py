"""Window, matrix and recurrent operators, on random configurations, against plain loops and perturbation."""

import numpy as np
import pytest

import engine
from engine.base import memory
from engine.base.dim import Dim
from engine.inference.stages import real_inputs
from engine.ir.spec import Spec
from engine.kernels.convolving import convolve, convolve_transposed
from engine.kernels.prepared import PreparedWeights
from engine.kernels.windows import slide_over
from engine.kernels.winograd import tile_for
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


def test_the_sum_shows_the_bias_and_the_activation():
    recipe = engine.ops.OPERATORS["Conv2DFusion"].example | {"x": Sample((1, 2, 2, 1)), "activation_type": "RELU"}
    origins = engine.Debugger(*engine.example("Conv2DFusion", recipe)).provenance("Conv2DFusion").behind((0, 0, 0, 0))
    assert origins.sentence == "y[0,0,0,0] = relu(0×1 + 1×2 + 2×(-1) + 3×3 + 1) = 10"


def windows_on(x, kernel=3, stride=1, dilation=1, pads=(1, 1, 1, 1)):
    return slide_over(Spec(x.shape, x.dtype), (kernel, kernel), (stride, stride), (dilation, dilation), "PAD", pads)


def by_taps(x, w, pads):
    x = np.pad(x.astype("f8"), [(0, 0), pads[:2], pads[2:], (0, 0)])
    height = x.shape[1] - 2
    width = x.shape[2] - 2
    return sum(x[:, i : i + height, j : j + width] @ w[:, i, j].T for i, j in np.ndindex(3, 3))


@pytest.mark.parametrize(
    ("shape", "count", "pads", "tile"),
    [
        ((2, 13, 15, 32), 40, (1, 1, 1, 1), 2),
        ((1, 61, 58, 48), 32, (0, 2, 1, 0), 4),
        ((1, 26, 26, 32), 33, (0, 0, 0, 0), 4),
        ((2, 70, 41, 24), 8, (1, 1, 1, 1), 0),
        ((1, 7, 7, 16), 96, (1, 1, 1, 1), 0),
    ],
)
def test_large_convolutions_agree_with_one_product_per_tap(shape, count, pads, tile):
    rng = np.random.default_rng(3)
    x = rng.standard_normal(shape, "f4")
    w = rng.standard_normal((count, 3, 3, shape[3]), "f4")
    w.flags.writeable = False
    windows = windows_on(x, pads=pads)
    expected = by_taps(x, w, pads)
    assert tile_for(w, windows) == tile
    prepared = PreparedWeights()
    first, *later = (convolve(x, w, windows, 1, prepared) for _ in range(3))
    np.testing.assert_allclose(first, expected, atol=2e-5 * np.abs(expected).max())
    assert all(y.tobytes() == first.tobytes() for y in later)


def test_a_nan_spoils_only_the_windows_that_hold_it():
    x = np.ones((1, 24, 24, 32), "f4")
    w = np.ones((32, 3, 3, 32), "f4")
    x[0, 9, 9, 0] = np.nan
    assert np.isnan(convolve(x, w, windows_on(x), 1)).sum() == 9 * 32


@pytest.mark.parametrize(("group", "count"), [(1, 3), (2, 6), (4, 4), (4, 8)])
def test_the_transposed_kernel_is_the_adjoint(group, count):
    rng = np.random.default_rng(4)
    x = rng.standard_normal((2, 9, 8, 4))
    w = rng.standard_normal((count, 3, 3, 4 // group))
    windows = windows_on(x, stride=2, dilation=2, pads=(1, 2, 0, 1))
    y = convolve(x, w, windows, group)
    probe = rng.standard_normal(y.shape)
    assert np.vdot(y, probe) == pytest.approx(np.vdot(x, convolve_transposed(probe, w, windows, group)))


def test_a_prepared_form_belongs_to_one_unchanging_array():
    prepared = PreparedWeights()

    def doubled(w):
        return prepared.get(w, "doubled", lambda: w * 2)

    for value in range(20):  # each array takes over the id of the last
        w = np.full(3, value)
        w.flags.writeable = False
        assert doubled(w)[0] == 2 * value
        before = memory.kept_bytes()
        assert [doubled(w)[0] for _ in range(2)] == [2 * value] * 2
        assert doubled(w) is doubled(w)
        assert memory.kept_bytes() != before
        del w
    w = np.zeros(3)
    for value in range(4):
        w[0] = value
        assert doubled(w)[0] == 2 * value


def test_filters_that_are_an_input_are_not_remembered_even_if_read_only():
    net = engine.Builder("conv")
    x = np.ones((1, 14, 14, 32), "f4")
    w = np.ones((32, 3, 3, 32), "f4")
    inputs = net.input("x", x.shape), net.input("w", w.shape)
    model = net.model(net.add("Conv2DFusion", "conv", *inputs, stride=(1, 1), dilation=(1, 1), group=1))
    view = np.broadcast_to(w, w.shape)
    assert tile_for(w, windows_on(x, pads=(0, 0, 0, 0)))
    for value in range(1, 5):
        w[...] = value
        np.testing.assert_allclose(engine.run(model, [x, view])[0], 288 * value, rtol=1e-4)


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


@pytest.mark.parametrize(("kernel", "group"), [(1, 1), (3, 1), (1, 2)])
def test_thin_filters_on_a_large_image_cover_every_row(kernel, group):
    rng = np.random.default_rng(5)
    x = rng.standard_normal((2, 37, 41, 16)).astype("f4")
    w = rng.standard_normal((48, kernel, kernel, 16 // group)).astype("f4")
    windows = slide_over(Spec(x.shape, x.dtype), (kernel, kernel), (1, 1), (1, 1), "VALID", ())
    under = np.lib.stride_tricks.sliding_window_view(x, (kernel, kernel), (1, 2))
    parts = zip(np.split(under, group, 3), np.split(w, group))
    expected = np.concatenate([np.einsum("nhwcij,kijc->nhwk", *pair) for pair in parts], 3)
    np.testing.assert_allclose(convolve(x, w, windows, group), expected, atol=1e-4)
