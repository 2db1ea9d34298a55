"""Convolutions and matrix products that are large enough for the fast kernels, against sums in float64."""

import weakref

import numpy as np
import pytest

import engine
from engine.base import memory
from engine.base.errors import Violation
from engine.ir.spec import Spec
from engine.kernels.convolving import convolution
from engine.kernels.depthwise import tile_rows
from engine.kernels.matmul import product
from engine.kernels.prepared import Kernel, PreparedWeights
from engine.kernels.windows import slide_over
from engine.kernels.winograd import tile_for


def windows_on(x, w, stride=(1, 1), dilation=(1, 1), pads=(1, 1, 1, 1)):
    return slide_over(Spec(x.shape, x.dtype), w.shape[1:3], stride, dilation, "PAD", pads)


def convolve(x, w, windows, group=1, bias=None):
    return convolution(x.shape, w.shape, x.dtype, windows, group)(x, w, bias)


def by_taps(x, w, stride=(1, 1), dilation=(1, 1), pads=(1, 1, 1, 1), group=1):
    x = np.pad(x.astype("f8"), [(0, 0), pads[:2], pads[2:], (0, 0)])
    height, width = (x.shape[axis] - (w.shape[axis] - 1) * dilation[axis - 1] for axis in (1, 2))
    total = 0
    for i, j in np.ndindex(w.shape[1:3]):
        under = x[:, i * dilation[0] :, j * dilation[1] :][:, : height : stride[0], : width : stride[1]]
        if group == len(w) == x.shape[3]:
            total = total + under * w[:, i, j, 0]
        else:
            parts = zip(np.split(under, group, 3), np.split(w[:, i, j], group))
            total = total + np.concatenate([cells @ taps.T for cells, taps in parts], 3)
    return total


def assert_near(y, expected, message=""):
    assert y.shape == expected.shape and y.flags.c_contiguous, message
    np.testing.assert_allclose(y, expected, atol=1e-5 * np.abs(expected).max(), rtol=0, err_msg=message)


@pytest.mark.parametrize(
    ("shape", "count", "pads", "tile"),
    [
        ((2, 13, 15, 32), 40, (1, 1, 1, 1), 2),
        ((1, 14, 14, 96), 130, (1, 1, 1, 1), 2),
        ((1, 61, 58, 48), 32, (0, 2, 1, 0), 4),
        ((1, 26, 26, 32), 33, (0, 0, 0, 0), 4),
        ((2, 70, 41, 24), 8, (1, 1, 1, 1), 0),
        ((1, 7, 7, 16), 96, (1, 1, 1, 1), 0),
        ((1, 5, 5, 512), 70, (1, 1, 1, 1), 0),
    ],
)
def test_large_convolutions_agree_with_one_product_per_tap(machine, shape, count, pads, tile):
    rng = np.random.default_rng(3)
    x = rng.standard_normal(shape, "f4")
    w = rng.standard_normal((count, 3, 3, shape[3]), "f4")
    windows = windows_on(x, w, pads=pads)
    assert tile_for(w.shape, windows) == tile
    assert_near(convolve(x, w, windows), by_taps(x, w, pads=pads))


@pytest.mark.parametrize("depthwise", [False, True])
def test_any_geometry_agrees_with_one_product_per_tap(machine, depthwise, monkeypatch):
    rng = np.random.default_rng(depthwise)
    tiled = 0
    for _ in range(150 if depthwise else 60):
        group = int(rng.choice([8, 60, 250]) if depthwise else rng.choice([1, 1, 2]))
        depth, count = (1, 1) if depthwise else rng.choice([3, 16, 33], 2)
        x = rng.standard_normal((rng.integers(1, 3), group * depth, *rng.integers(1, 40, 2)), "f4")
        x = x.transpose(0, 2, 3, 1).copy(rng.choice(["C", "K"]))
        w = rng.standard_normal((group * count, *rng.choice([1, 2, 3, 3, 5, 7], 2), depth), "f4")
        stride, dilation = (tuple(rng.choice([1, 1, 1, 1, 2, 3], 2).tolist()) for _ in range(2))
        pads = tuple(rng.choice([0, 0, 1, 2, 9], 4).tolist())
        try:
            windows = windows_on(x, w, stride, dilation, pads)
        except Violation:
            continue
        monkeypatch.setattr("engine.kernels.depthwise._COPIED", 2 ** (9 + x.size % 9))  # so that bands are reused
        tiled += bool(tile_rows(w.shape, windows))
        bias = rng.standard_normal(len(w), "f4") if rng.integers(3) else None
        expected = by_taps(x, w, stride, dilation, pads, group) + (0 if bias is None else bias)
        assert_near(convolve(x, w, windows, group, bias), expected, str(windows))
    assert tiled > 10 or not depthwise


@pytest.mark.parametrize(("dilation", "pads"), [(2, (4, 4, 4, 4)), (3, (0, 13, 1, 0)), (5, (30, 2, 9, 9))])
def test_a_dilated_depthwise_filter_is_tiled_over_the_rows_that_share_taps(dilation, pads):
    rng = np.random.default_rng(dilation)
    x = rng.standard_normal((2, 33, 79, 40), "f4")
    w = rng.standard_normal((40, 5, 3, 1), "f4")
    windows = windows_on(x, w, dilation=(dilation, 2), pads=pads)
    assert tile_rows(w.shape, windows)
    assert_near(convolve(x, w, windows, 40), by_taps(x, w, dilation=(dilation, 2), pads=pads, group=40))


@pytest.mark.parametrize(("depth", "group"), [(32, 1), (1, 32)])
@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_a_value_out_of_range_spoils_only_the_windows_that_hold_it(depth, group, value):
    x = np.ones((1, 48, 48, 32), "f4")
    w = np.ones((32, 3, 3, depth), "f4")
    w[0] = 1.125
    x[0, 9, 9, 0] = value
    with np.errstate(all="ignore"):
        y = convolve(x, w, windows_on(x, w, pads=(0, 0, 0, 0)), group)
    assert np.count_nonzero(y != w.sum((1, 2, 3))) == 9 * depth


@pytest.mark.parametrize("channels", [1, 24])
def test_a_box_filter_counts_the_cells_of_a_mask_exactly(channels):
    mask = np.random.default_rng(8).random((1, 30, 1300 // channels * 2, channels)) < 0.05
    x, w = mask.astype("f4"), np.ones((channels, 3, 3, 1), "f4")
    assert tile_rows(w.shape, windows_on(x, w))
    np.testing.assert_array_equal(convolve(x, w, windows_on(x, w), channels), by_taps(x, w, group=channels))


def test_products_of_any_shape_agree_with_float64(machine):
    rng = np.random.default_rng(6)
    for _ in range(50):
        rows, depth, columns = (int(rng.choice([1, 7, 49, 64, 200, 512, 601])) for _ in range(3))
        stacks = [(), (), (), (2,), (1,), (2, 1)]
        a = rng.standard_normal((*stacks[rng.integers(6)], rows, depth), "f4")
        b = rng.standard_normal((*stacks[rng.integers(6)], depth, columns), "f4")
        transposed = bool(rng.integers(2))
        stored = b.swapaxes(-1, -2).copy() if transposed else b
        bias = [None, np.array(2, "f4"), rng.standard_normal(columns, "f4")][rng.integers(3)]
        y = product(a.shape, stored.shape, a.dtype, transposed)(a.copy(rng.choice(["C", "F"])), stored, bias)
        assert_near(y, a.astype("f8") @ b + (0 if bias is None else bias), f"{a.shape} {b.shape} {transposed}")


def small_network():
    rng = np.random.default_rng(7)
    net = engine.Builder("net")
    y = net.input("x", (1, 28, 28, 32))
    for name, shape, group in [("dense", (48, 3, 3, 32), 1), ("each", (48, 3, 3, 1), 48), ("mix", (96, 1, 1, 48), 1)]:
        weights = rng.standard_normal(shape, "f4"), rng.standard_normal(shape[0], "f4")
        y = net.add("Conv2DFusion", name, y, *weights, stride=(1, 1), dilation=(1, 1), group=group, pad_mode="SAME")
    y = net.add("MatMulFusion", "linear", y, rng.standard_normal((96, 100), "f4"))
    return net.model(y), rng.standard_normal((1, 28, 28, 32), "f4")


def test_a_first_run_keeps_no_weights_and_later_runs_give_the_same_bits(machine, tmp_path, monkeypatch):
    model, x = small_network()
    engine.save(model, tmp_path / "net.ms")
    monkeypatch.setattr(memory, "_kept", memory._empty(2**30))
    model = engine.load(tmp_path / "net.ms")
    (first,) = engine.run(model, [x])
    assert memory.kept_bytes() == 0
    later = [engine.run(model, [x])[0] for _ in range(3)]
    assert memory.kept_bytes() > (tmp_path / "net.ms").stat().st_size
    later.append(engine.Debugger(model, [x]).values("linear")[2][0])
    assert all(y.tobytes() == first.tobytes() for y in later)


def test_only_the_budget_holds_the_weights_of_a_model_that_has_run(machine, tmp_path, monkeypatch):
    model, x = small_network()
    engine.save(model, tmp_path / "net.ms")
    monkeypatch.setattr(memory, "_kept", memory._empty(2**30))
    model = engine.load(tmp_path / "net.ms")
    first, *_ = [engine.run(model, [x])[0] for _ in range(4)]
    kept = list(map(weakref.ref, memory._kept.values()))
    memory._kept.clear()
    assert kept and all(array() is None for array in kept)
    assert engine.run(model, [x])[0].tobytes() == first.tobytes()


def test_prepared_weights_do_not_crowd_the_stored_ones_out_of_the_budget(machine, tmp_path, monkeypatch):
    net = engine.Builder("deep")
    y = net.input("x", (64, 256))
    for layer in range(8):
        y = net.add("MatMulFusion", f"linear{layer}", y, np.eye(256, dtype="f4"))
    engine.save(net.model(y), tmp_path / "deep.ms")
    model = engine.load(tmp_path / "deep.ms")
    monkeypatch.setattr(memory, "_kept", memory._empty(12 * 256 * 256 * 4))
    x = np.ones((64, 256), "f4")
    for _ in range(6):
        engine.run(model, [x])
    (tmp_path / "deep.ms").unlink()  # so a weight that had been dropped would be missed
    np.testing.assert_array_equal(engine.run(model, [x])[0], x)


class Doubling(Kernel):
    form = "doubled"

    def lay_out(self, w, bias):
        return w * 2


def test_a_prepared_form_belongs_to_one_unchanging_array():
    prepared = PreparedWeights()

    def doubled(w):
        return prepared.get(Doubling(), w, None)

    for value in range(20):  # each array takes over the id of the last
        w = np.full(3, value)
        w.flags.writeable = False
        assert [doubled(w)[0] for _ in range(3)] == [2 * value] * 3
        assert doubled(w) is doubled(w)
        del w
    before = memory.kept_bytes()
    prepared = PreparedWeights()
    assert memory.kept_bytes() < before
    w = np.zeros(3)
    for value in range(4):
        w[0] = value
        assert doubled(w)[0] == 2 * value


def test_an_edited_bias_is_not_hidden_by_the_weights_that_were_prepared_with_it(machine):
    net = engine.Builder("linear")
    x = np.ones((200, 32), "f4")
    y = net.add("MatMulFusion", "linear", net.input("x", x.shape), np.ones((32, 96), "f4"), np.zeros(96, "f4"))
    debugger = engine.Debugger(net.model(y), [x])
    for value in range(5):
        debugger.adopt(debugger.model.connect("linear", 2, np.full(96, value, "f4")))
        assert (debugger.tensor("linear") == 32 + value).all()
        assert (engine.run(debugger.model, [x])[0] == 32 + value).all()


def test_filters_that_are_an_input_are_not_remembered_even_if_read_only():
    net = engine.Builder("conv")
    x = np.ones((1, 14, 14, 32), "f4")
    w = np.ones((32, 3, 3, 32), "f4")
    inputs = net.input("x", x.shape), net.input("w", w.shape)
    model = net.model(net.add("Conv2DFusion", "conv", *inputs, stride=(1, 1), dilation=(1, 1), group=1))
    view = np.broadcast_to(w, w.shape)
    assert tile_for(w.shape, windows_on(x, w, pads=(0, 0, 0, 0)))
    for value in range(1, 5):
        w[1:] = value
        np.testing.assert_allclose(engine.run(model, [x, view])[0][..., 1:], 288 * value, rtol=1e-4)


@pytest.mark.parametrize(("kernel", "group"), [(1, 1), (3, 1), (1, 2)])
def test_thin_filters_on_a_large_image_cover_every_row(machine, kernel, group):
    rng = np.random.default_rng(5)
    x = rng.standard_normal((2, 37, 41, 16)).astype("f4")
    w = rng.standard_normal((48, kernel, kernel, 16 // group)).astype("f4")
    pads = (0, 0, 0, 0)
    assert_near(convolve(x, w, windows_on(x, w, pads=pads), group), by_taps(x, w, pads=pads, group=group))
