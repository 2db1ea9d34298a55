"""One way of holding a size at a time. Each model is written for one size, as an exporter would, beside its numpy."""

import numpy as np
import pytest

import engine
from engine.sizing.assumed import at_assumed_sizes

RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.random((4, 4), "float32")


def ints(*values):
    return np.array(values, "int32")


def built(write, shape):
    builder = engine.Builder("exported")
    return engine.load(engine.to_bytes(builder.model(write(builder, builder.input("x", shape), *shape))))


def cut(builder, name, x, begin, end, axis):
    return builder.add("StridedSlice", name, x, ints(begin), ints(end), ints(axis), ints(1))


def stale(model):
    return [found.node for found in engine.check(model).diagnostics if found.rule == "baked-size"]


def windows(b, x, n, h, w, c):
    y = b.add("Reshape", "cut", x, shape=(n, h // 4, 4, w // 4, 4, c))
    return b.add("Reshape", "list", b.add("Transpose", "sort", y, perm=(0, 1, 3, 2, 4, 5)), shape=(-1, 16, c))


def windows_numpy(x):
    blocks = [
        x[i, a : a + 4, b : b + 4]
        for i in range(len(x))
        for a in range(0, x.shape[1], 4)
        for b in range(0, x.shape[2], 4)
    ]
    return np.reshape(blocks, (len(blocks), 16, -1))


def there_and_back(b, x, n, h, w, c):
    tokens = b.add("Reshape", "tokens", b.add("Transpose", "turn", x, perm=(0, 2, 1, 3)), shape=(n, w * h, c))
    return b.add("Reshape", "map", b.add("MatMulFusion", "mix", tokens, WEIGHTS), shape=(n, w, h, c))


def class_token(b, x, n, h, w, c):
    tokens = b.add("Reshape", "tokens", x, shape=(n, h * w, c))
    joined = b.add("Concat", "join", np.tile(WEIGHTS[0], (n, 1, 1)), tokens, axis=1)
    return b.add("Reshape", "map", cut(b, "drop", joined, 1, h * w + 1, 1), shape=(n, h, w, c))


def strips(b, x, n, h, w, c):
    rows, columns = (b.add("ReduceFusion", f"mean{axis}", x, axes=(axis,), mode="ReduceMean") for axis in (2, 1))
    joined = b.add("Concat", "join", rows, columns, axis=1)
    return b.add_many("Split", "part", 2, joined, axis=1, output_num=2, size_splits=(h, w))[1]


def spread(b, x, n, h, w, c):
    peak = b.add("ReduceFusion", "peak", x, axes=(1, 2), mode="ReduceMax", keep_dims=True)
    tiled, stretched = (
        b.add("TileFusion", "tile", peak, ints(1, h, w, 1)),
        b.add("BroadcastTo", "stretch", peak, ints(n, h, w, c)),
    )
    return b.add("Concat", "join", x, tiled, stretched, np.ones((n, h, w, 1), "float32"), axis=3)


def spread_numpy(x):
    peak = np.broadcast_to(x.max((1, 2), keepdims=True), x.shape)
    return np.concatenate([x, peak, peak, np.ones_like(x[..., :1])], 3)


def down_and_up(b, x, n, h, w, c):
    small = b.add("MaxPoolFusion", "pool", x, kernel_size=(2, 2), strides=(2, 2))
    return b.add("AddFusion", "join", x, b.add("Resize", "up", small, method="NEAREST", new_height=h, new_width=w))


def down_and_up_numpy(x):
    n, h, w, c = x.shape
    return x + x.reshape(n, h // 2, 2, w // 2, 2, c).max((2, 4)).repeat(2, 1).repeat(2, 2)


def gate(b, x, n, h, w, c):
    return b.add("MulFusion", "gate", x, b.add("AvgPoolFusion", "pool", x, kernel_size=(h, w), strides=(h, w)))


def roll(b, x, n, h, w, c):
    return b.add("Concat", "join", cut(b, "rest", x, 2, h, 1), cut(b, "first", x, 0, 2, 1), axis=1)


def border(b, x, n, h, w, c):
    return b.add("SliceFusion", "crop", x, begin=(0, 1, 2, 0), size=(n, h - 2, w - 4, c))


def last_row(b, x, n, h, w, c):
    return b.add("Gather", "last", x, np.int32(h - 1), axis=1)


def positions(b, x, n, h, w, c):
    table = cut(b, "known", np.arange(100, dtype="float32")[:, None], 0, w, 0)
    return b.add("AddFusion", "add", x, table)


def time_first(b, x, n, h, w, c):
    steps = b.add("Transpose", "turn", b.add("Reshape", "tokens", x, shape=(n, h * w, c)), perm=(1, 0, 2))
    rows = b.add("Reshape", "rows", b.add("Reshape", "heads", steps, shape=(h * w, n * 2, 2)), shape=(h * w * n, c))
    return b.add("Reshape", "steps", b.add("MatMulFusion", "mix", rows, WEIGHTS), shape=(h * w, n, c))


def total(b, x):
    return b.add("ReduceFusion", "sum", x, axes=(1, 2), mode="ReduceSum")


def mean_by_hand(b, x, n, h, w, c):
    return b.add("DivFusion", "mean", total(b, x), float(h * w))


def unbiased(b, x, n, h, w, c):
    return b.add("MulFusion", "share", 1 / (h * w - 1), total(b, b.add("Square", "square", x)))


def gram(b, x, n, h, w, c):
    tokens = b.add("Reshape", "tokens", x, shape=(n, h * w, c))
    return b.add("DivFusion", "scale", b.add("MatMulFusion", "gram", tokens, tokens, transpose_a=True), 1.0 * h * w * c)


def channel_scores(b, x, n, h, w, c):
    tokens = b.add("Reshape", "tokens", cut(b, "drop", x, 1, h, 1), shape=(n, (h - 1) * w, c))
    scaled = b.add("Transpose", "turn", b.add("MulFusion", "scale", tokens, ((h - 1) * w) ** -0.5), perm=(0, 2, 1))
    return b.add("MatMulFusion", "scores", scaled, tokens)


def products_numpy(x):
    return np.einsum("nhwc,nhwd->ncd", x, x, dtype="f8")


RULES = {
    mean_by_hand: lambda x: x.mean((1, 2)),
    unbiased: lambda x: (x * x).sum((1, 2)) / (x[0, ..., 0].size - 1),
    gram: lambda x: products_numpy(x) / x[0].size,
    channel_scores: lambda x: products_numpy(x[:, 1:]) / x[0, 1:, :, 0].size ** 0.5,
    windows: windows_numpy,
    there_and_back: lambda x: x.transpose(0, 2, 1, 3) @ WEIGHTS,
    class_token: lambda x: x,
    strips: lambda x: x.mean(1),
    spread: spread_numpy,
    down_and_up: down_and_up_numpy,
    gate: lambda x: x * x.mean((1, 2), keepdims=True),
    roll: lambda x: np.roll(x, -2, 1),
    border: lambda x: x[:, 1:-1, 2:-2],
    last_row: lambda x: x[:, -1],
    positions: lambda x: x + np.arange(x.shape[2])[:, None],
    time_first: lambda x: x.reshape(len(x), -1, 4).transpose(1, 0, 2) @ WEIGHTS,
}


@pytest.mark.parametrize("old", [(1, 16, 16, 4), (2, 20, 16, 4)])
@pytest.mark.parametrize("write", RULES, ids=lambda write: write.__name__)
def test_the_result_is_the_definition_at_random_sizes(write, old):
    model, random = built(write, old), np.random.default_rng(1)
    free = engine.retarget(model, [(-1, -1, -1, 4)])
    for _ in range(4):
        x = random.random((random.integers(1, 4), *4 * random.integers(2, 8, 2), 4), "float32")
        expected = RULES[write](x)
        for fix in (engine.retarget(model, [x.shape]), free):
            assert not fix.doubts and not stale(fix.model.resize([x.shape]))
            (y,) = engine.run(engine.load(engine.to_bytes(fix.model)), [x])
            assert y.shape == expected.shape
            np.testing.assert_allclose(y, expected, atol=1e-5)
        plain = model.resize([x.shape])
        if not engine.check(plain).needs_fix:
            np.testing.assert_allclose(engine.run(plain, [x])[0], expected, atol=1e-5)


def in_pixels(b, x, n, h, w, c):
    return b.add("MulFusion", "culprit", b.add("ReduceFusion", "mean", x, axes=(1, 2), mode="ReduceMean"), float(h))


def by_log_length(b, x, n, h, w, c):
    return b.add("MulFusion", "culprit", x, float(np.log(h)))


def twice_the_count(b, x, n, h, w, c):
    return b.add("DivFusion", "culprit", total(b, x), 2.0 * h * w)


def same_padding(b, x, n, h, w, c):
    return b.add("PadFusion", "culprit", x, paddings=ints(0, 0, 0, 1, 0, 1, 0, 0).reshape(4, 2))


def half(b, x, n, h, w, c):
    return cut(b, "culprit", x, 0, h // 2, 1)


def lone_resize(b, x, n, h, w, c):
    return b.add("Resize", "culprit", x, method="LINEAR", new_height=40, new_width=40)


def lone_pool(b, x, n, h, w, c):
    return b.add("AvgPoolFusion", "culprit", x, kernel_size=(h, w), strides=(h, w))


def grid(b, x, n, h, w, c):
    cells = b.add("Reshape", "culprit", x, shape=(n, 4, h // 4, w * c))
    cells = b.add("Transpose", "sort", cells, perm=(0, 2, 1, 3))
    return b.add("MatMulFusion", "scores", cells, cells, transpose_b=True)


@pytest.mark.parametrize(
    "write", [in_pixels, by_log_length, twice_the_count, same_padding, half, lone_resize, lone_pool, grid]
)
def test_two_readings_are_a_doubt_only_where_they_part(write):
    model = built(write, (1, 20, 16, 4))
    new = [(1, 25, 16, 4)]
    assert all("culprit" in doubt for doubt in engine.retarget(model, new).doubts or ["none"])
    assert engine.check(model.resize(new)).needs_fix
    assert not engine.retarget(model, [(3, 20, 16, 4)]).doubts


def test_dense_weights_tie_the_size_even_where_rows_would_divide():
    def write(b, x, n, h, w, c):
        return b.add(
            "FullConnection", "dense", b.add("Reshape", "flat", x, shape=(n, -1)), RANDOM.random((3, 32), "float32")
        )

    model = built(write, (1, 2, 4, 4))
    for shape in ((1, 6, 4, 4), (1, 4, 2, 4)):
        with pytest.raises(engine.ModelError, match=r"dense has the weights .* trained"):
            engine.retarget(model, [shape])
        assert stale(model.resize([shape])) == ["dense"]
    assert engine.check(engine.retarget(model, [(5, 2, 4, 4)]).model).outputs[0].shape == (5, 3)


def test_pixels_that_move_into_the_batch_are_noticed():
    model = built(lambda b, x, n, h, w, c: b.add("Reshape", "flat", x, shape=(-1, h * w * c)), (1, 4, 4, 2))
    assert stale(model.resize([(1, 8, 4, 2)])) == ["flat"]
    assert not stale(model.resize([(2, 4, 4, 2)]))


def test_a_batch_whose_items_would_mix_is_refused():
    def write(b, x, n, t, c):
        return b.add("Softmax", "shares", b.add("Reshape", "turn", x, shape=(t, 1, c)), axis=(0,))

    with pytest.raises(engine.ModelError, match="give alone"):
        engine.retarget(built(write, (1, 6, 4)), [(2, 6, 4)])


def test_a_size_that_does_not_divide_is_refused_with_the_nearest_that_do():
    with pytest.raises(engine.ModelError, match=r"\[1, 20, 16, 4\] or \[1, 24, 16, 4\]"):
        engine.retarget(built(windows, (1, 16, 16, 4)), [(1, 21, 16, 4)])
    free = engine.retarget(built(windows, (1, 16, 16, 4)), [(-1, -1, 16, 4)]).model
    assert engine.check(free.resize([(2, 18, 16, 4)])).errors


def test_a_step_of_one_is_not_vouched_for_as_a_sequence():
    model = built(lambda b, x, n, t, c: b.add("Reshape", "heads", x, shape=(n, 2, t, 2)), (1, 1, 4))
    assert any("Axis 1 of x was 1" in doubt for doubt in engine.retarget(model, [(1, 5, 4)]).doubts)


def test_an_input_that_an_edit_turns_back_is_not_stale():
    def write(b, x, n, h, w, c):
        return b.add("MatMulFusion", "mix", b.add("Abs", "size", x), WEIGHTS)

    turned = built(write, (1, 6, 8, 4)).resize([(1, 4, 6, 8)]).insert("Transpose", "turn", after="x", perm=(0, 2, 3, 1))
    assert not engine.check(turned).needs_fix


def test_an_unknown_operator_is_a_doubt_and_no_fault_of_the_model():
    model = built(lambda b, x, *_: b.add("AddFusion", "join", x, b.add("Abs", "own", x)), (1, 6, 4))
    model = engine.load(engine.to_bytes(model)).replace("own", "Custom", inputs=["x"], type="Mine")
    model = engine.load(engine.to_bytes(model))
    assert any("followed through own" in doubt for doubt in engine.retarget(model, [(1, 9, 4)]).doubts)
    assert not stale(model.resize([(1, 9, 4)]))


@pytest.mark.parametrize("batch", [1, 2])
def test_a_window_over_everything_stays_so_before_dense_weights(batch):
    def write(b, x, n, h, w, c):
        flat = b.add("Reshape", "flat", lone_pool(b, x, n, h, w, c), shape=(-1, c))
        return b.add("MatMulFusion", "dense", flat, WEIGHTS)

    x = RANDOM.random((batch, 16, 24, 4), "float32")
    fix = engine.retarget(built(write, (1, 8, 8, 4)), [x.shape])
    assert not fix.doubts
    np.testing.assert_allclose(engine.run(fix.model, [x])[0], x.mean((1, 2)) @ WEIGHTS, atol=1e-5)


@pytest.mark.parametrize("computed", [True, False])
def test_a_fixed_padding_is_doubted_where_another_strided_window_has_a_computed_one(computed):
    def write(b, x, *shape):
        w = np.ones((2, 3, 3, 2), "f4")
        window = {"kernel_size": (3, 3), "stride": (2, 2), "dilation": (1, 1), "pad_list": (0,) * 4, "group": 1}
        y = b.add("Conv2DFusion", "stem", x, w, **window)
        pads = ints(0, 0, 1, 1, 1, 1, 0, 0)
        if computed:
            odd = b.add("Mod", "odd", b.add("Gather", "rows", b.add("Shape", "shape", y), ints(1), axis=0), ints(2))
            pads = b.add("MulFusion", "pads", odd, pads)
        return b.add("Conv2DFusion", "down", b.add("PadFusion", "pad", y, pads), w, **window)

    model = built(write, (1, 16, 16, 2))
    assert not engine.retarget(model, [(1, 24, 20, 2)]).doubts
    fix = engine.retarget(model, [(1, 17, 16, 2)])
    assert [doubt.split()[0] for doubt in fix.doubts] == ["stem"] * computed
    assert fix.model.node("stem").attributes["pad_list"] == (computed, computed, 0, 0)


def test_the_scale_of_attention_stays_where_a_head_is_as_long_as_the_sequence():
    def write(b, x, n, t, c):
        scores = b.add("MatMulFusion", "scores", b.add("MulFusion", "scale", x, c**-0.5), x, transpose_b=True)
        return b.add("MatMulFusion", "mix", b.add("Softmax", "shares", scores, axis=(2,)), x)

    fix = engine.retarget(built(write, (1, 12, 12)), [(1, 20, 12)])
    assert not fix.doubts and len(fix.edits) == 1


def downsampler(same):
    """Three strided convolutions, with "same" padding as the operator's mode, or as an exporter works it out."""

    def write(b, x, n, *sizes):
        for place, k in enumerate((3, 5, 3)):
            totals = [(-(-size // 2) - 1) * 2 + k - size for size in sizes[:2]]
            pads, sizes = [side for t in totals for side in (t // 2, t - t // 2)], [-(-size // 2) for size in sizes]
            padding = {"pad_mode": "SAME"} if same else {"pad_list": pads}
            if place == 1 and not same:
                x, padding = b.add("PadFusion", "pad", x, ints(0, 0, *pads, 0, 0).reshape(4, 2)), {"pad_list": (0,) * 4}
            w = np.random.default_rng(place).random((1, k, k, 1), "f4")
            x = b.add(
                "Conv2DFusion",
                f"down{place}",
                x,
                w,
                kernel_size=(k, k),
                stride=(2, 2),
                dilation=(1, 1),
                group=1,
                **padding,
            )
        return x

    return write


@pytest.mark.parametrize(("old", "is_shown"), [(20, True), (24, False)])
def test_same_padding_is_worked_out_again_and_vouched_for_if_the_file_has_it_on_odd_sizes_too(old, is_shown):
    model, random = built(downsampler(same=False), (1, old, old, 1)), np.random.default_rng(2)
    free = engine.retarget(model, [(1, -1, -1, 1)])
    for _ in range(4):
        x = random.random((1, 2 * random.integers(5, 20) + 1, random.integers(10, 40), 1), "f4")
        (expected,) = engine.run(built(downsampler(same=True), x.shape), [x])
        for fix in (engine.retarget(model, [x.shape]), free):
            assert bool(fix.doubts) != is_shown
            np.testing.assert_allclose(engine.run(fix.model, [x])[0], expected, rtol=1e-5)
        assert stale(model.resize([x.shape]))


def test_a_retargeted_model_that_is_plainly_resized_back_holds_the_size_that_it_left():
    net = engine.Builder("upsample")
    sizes = np.array([8, 8], "int32")
    x = net.add("AvgPoolFusion", "pool", net.input("x", (1, 8, 8, 1)), kernel_size=(2, 2), strides=(2, 2))
    model = net.model(net.add("Resize", "up", x, sizes, method="NEAREST"))
    moved = engine.retarget(model, [(1, 12, 12, 1)]).model
    back = moved.resize([(1, 8, 8, 1)])
    assert stale(back) == ["up"] and not stale(moved)
    for start in (back, moved):
        mended = engine.retarget(start, [(1, 8, 8, 1)]).model
        assert not stale(mended) and engine.check(mended).outputs[0].shape == (1, 8, 8, 1)
    assert not mended.edits
    assert not stale(model.edit("up", **{moved.edits[-1].field: [12, 12]}))  # the same, if it is what was asked for


def test_a_freed_model_has_the_warnings_of_the_dynamic_file_that_it_will_be():
    model = built(
        lambda b, x, *_: b.add("ScaleFusion", "scale", b.add("Abs", "size", x), WEIGHTS[0], axis=-1), (1, 6, 4)
    )
    free = engine.retarget(model, [(1, -1, 4)]).model
    for graph in (free, engine.load(engine.to_bytes(free))):
        assert [found.rule for found in engine.check(at_assumed_sizes(graph)).warnings] == ["needs-size"]
    assert not engine.check(model).warnings


def test_a_constant_is_not_repeated_past_the_limit_on_tensors():
    model = built(lambda b, x, *shape: b.add("Concat", "join", x, np.ones(shape, "f4"), axis=2), (1, 6, 4))
    with pytest.raises(engine.ModelError, match=r"join needs a constant of shape .* over the limit"):
        engine.retarget(model, [(1, 2**30, 4)])
