"""The movement, shape and create operators, against plain loops and Python's own indexing."""

import math
from random import Random

import numpy as np
import pytest

import engine
from engine.opdef.samples import cells, listed

SEEDS = range(25)


def counting(*shape):
    return np.arange(1, 1 + math.prod(shape), dtype="float32").reshape(shape)


def build(kind, shape, /, *inputs, outputs=1, layout="NHWC", **parameters):
    net = engine.Builder("test")
    return net.model(*net.add_many(kind, "n", outputs, net.input("x", shape, layout=layout), *inputs, **parameters))


def apply(kind, x, *inputs, **parameters):
    model = build(kind, x.shape, *inputs, **parameters)
    results = engine.run(model, [x])
    assert [spec.shape for spec in engine.check(model).outputs] == [y.shape for y in results]
    return results[0] if len(results) == 1 else results


def assert_cells(y, shape, cell_of):
    assert y.shape == tuple(shape)
    assert y.ravel().tolist() == [cell_of(*cell) for cell in np.ndindex(*shape)]


def rules(model):
    return [(found.severity, found.rule) for found in engine.check(model).diagnostics]


@pytest.mark.parametrize("seed", SEEDS)
def test_crop_shifts_the_axes_from_axis_on(seed):
    random = Random(seed)
    x, like, axis = counting(4, 4, 4, 4), [random.randint(1, 2) for _ in range(4)], random.randrange(4)
    offsets = [random.randint(0, 2) for _ in range(random.choice([1, 4 - axis]))]
    starts = [0 if i < axis else offsets[(i - axis) % len(offsets)] for i in range(4)]
    y = apply("Crop", x, np.zeros(like, "float32"), axis=axis - 4 * (seed % 2), offsets=offsets)
    assert_cells(y, like, lambda *cell: x[tuple(np.add(cell, starts))])


@pytest.mark.parametrize("seed", SEEDS)
def test_space_to_batch_deals_cells_out_and_batch_to_space_undoes_it(seed):
    random = Random(seed)
    block = [random.randint(1, 3) for _ in range(random.randint(1, 3))]
    sizes, before = [random.randint(1, 4) for _ in block], [random.randint(0, 2) for _ in block]
    sides = [(first, -(first + size) % step) for first, size, step in zip(before, sizes, block)]
    x, m = counting(2, *sizes, *[2] * (seed % 3)), len(block)

    def source(item, *cell):
        places = np.multiply(cell[:m], block) + np.unravel_index(item // 2, block) - before
        return x[(item % 2, *places, *cell[m:])] if ((places >= 0) & (places < sizes)).all() else 0

    y = apply("SpaceToBatchND", x, block_shape=block, paddings=sides)
    small = [(size + sum(pair)) // step for size, pair, step in zip(sizes, sides, block)]
    assert_cells(y, (2 * math.prod(block), *small, *x.shape[m + 1 :]), source)
    np.testing.assert_array_equal(apply("BatchToSpace", y, block, sides), x)


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("SpaceToBatchND", [(1, 4, 6, 1), (1, 2, 2, 3, 2, 1), (4, 2, 3, 1)]),
        ("BatchToSpace", [(2, 2, 1, 2, 3, 1), (1, 4, 6, 1), (1, 4, 5, 1)]),
    ],
)
def test_stages_lead_to_the_output(kind, shapes):
    resolved, inputs, outputs = engine.Debugger(*engine.example(kind)).values(kind)
    stages = resolved.op.stages(inputs[0])
    assert [stage.array.shape for stage in stages] == shapes
    np.testing.assert_array_equal(stages[-1].array, outputs[0])


@pytest.mark.parametrize("as_inputs", [False, True])
def test_space_to_batch_is_edited_and_populated_alike_in_both_homes(as_inputs):
    given = {"block_shape": (2, 2), "paddings": ((0, 0), (0, 0))}
    model = build("SpaceToBatchND", (1, 4, 4, 1), *given.values() if as_inputs else (), **{} if as_inputs else given)
    resolved = engine.check(model.edit("n", block_shape=(3, 2), paddings=(1, 1, 0, 2))).nodes[0]
    assert resolved.outputs[0].shape == (6, 2, 3, 1)
    assert {"block_sizes": (3, 2), "m": 2, "paddings": (1, 1, 0, 2)}.items() <= resolved.op.populated.items()


@pytest.mark.parametrize("mode", ["DCR", "CRD"])
def test_depth_to_space(mode):
    x = counting(2, 2, 3, 18)

    def source(n, h, w, c):
        place = h % 3 * 3 + w % 3
        return x[n, h // 3, w // 3, place * 2 + c if mode == "DCR" else c * 9 + place]

    y = apply("DepthToSpace", x, block_size=3, mode=mode)
    assert_cells(y, (2, 6, 9, 2), source)
    assert np.array_equal(apply("SpaceToDepth", y, block_size=3, format="NHWC"), x) == (mode == "DCR")


@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "SYMMETRIC"])
@pytest.mark.parametrize("seed", range(8))
def test_pad_cuts_and_then_adds_a_border(mode, seed):
    random = Random(seed)
    x, sides = counting(5, 6), [(random.randint(-1, 2), random.randint(-1, 2)) for _ in range(2)]

    def line(size, before, after):
        kept, skip = list(range(size))[max(-before, 0) : size - max(-after, 0)], mode == "REFLECT"
        front, back = ([None] * 2, [None] * 2) if mode == "CONSTANT" else (kept[skip:], kept[::-1][skip:])
        return front[: max(before, 0)][::-1] + kept + back[: max(after, 0)]

    rows, columns = line(5, *sides[0]), line(6, *sides[1])
    y = apply("PadFusion", x, paddings=sides, padding_mode=mode, constant_value=-7)
    assert_cells(
        y, (len(rows), len(columns)), lambda i, j: -7 if None in (rows[i], columns[j]) else x[rows[i], columns[j]]
    )


@pytest.mark.parametrize("seed", range(150))
def test_strided_slice_is_python_indexing(seed):
    random, x = Random(seed), counting(3, 4, 5, 3)

    def end():
        return random.choice([None, *range(-7, 8)])

    index = [
        random.choice([None, random.randint(-3, 2), *[slice(end(), end(), random.choice([1, 1, 2, -1, -3]))] * 4])
        for _ in range(random.randint(1, 4))
    ]
    if seed % 3 == 0:
        index.insert(random.randint(0, len(index)), ...)
    ranges = [entry if isinstance(entry, slice) else slice(entry if type(entry) is int else 0, 0, 1) for entry in index]

    def mask(flags):
        return sum(flag << bit for bit, flag in enumerate(flags))

    y = apply(
        "StridedSlice", x,
        begin=[r.start or 0 for r in ranges], end=[r.stop or 0 for r in ranges], strides=[r.step for r in ranges],
        begin_mask=mask(r.start is None for r in ranges), end_mask=mask(r.stop is None for r in ranges),
        ellipsis_mask=mask(entry is ... for entry in index), new_axis_mask=mask(entry is None for entry in index),
        shrink_axis_mask=mask(type(entry) is int for entry in index),
    )  # fmt: skip
    np.testing.assert_array_equal(y, x[tuple(index)], strict=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_broadcast_and_tile_repeat_cells(seed):
    random = Random(seed)
    x = counting(*(random.randint(1, 3) for _ in range(3)))
    sizes = [size if size > 1 else random.randint(1, 3) for size in x.shape]
    target = [2, *(random.choice([size, 1, -1]) if size == old else size for size, old in zip(sizes, x.shape))]
    assert_cells(apply("BroadcastTo", x, shape=target), (2, *sizes), lambda _, *cell: x[tuple(np.mod(cell, x.shape))])
    multiples = [random.randint(0, 3) for _ in range(3)]
    y = apply("TileFusion", x, multiples=multiples[::-1], dims=(2, 1, 0))
    assert_cells(y, np.multiply(x.shape, multiples), lambda *cell: x[tuple(np.mod(cell, x.shape))])


@pytest.mark.parametrize("seed", SEEDS)
def test_reverse_sequence_flips_each_prefix(seed):
    random, x = Random(seed), counting(3, 3, 3)
    (seq, batch), lengths = random.sample(range(3), 2), [random.randint(0, 3) for _ in range(3)]

    def source(*cell):
        cell, length = list(cell), lengths[cell[batch]]
        cell[seq] = length - 1 - cell[seq] if cell[seq] < length else cell[seq]
        return x[tuple(cell)]

    assert_cells(apply("ReverseSequence", x, seq_lengths=lengths, seq_dim=seq, batch_dim=batch), x.shape, source)


def test_split_gives_the_rest_to_minus_one():
    parts = apply("Split", counting(7), outputs=3, output_num=3, size_splits=(2, -1, 1))
    assert [part.tolist() for part in parts] == [[1, 2], [3, 4, 5, 6], [7]]


@pytest.mark.parametrize("seed", SEEDS)
def test_ranges_count_like_python(seed):
    random = Random(seed)
    rows = [(random.randint(-9, 9), random.randint(-9, 9), random.choice([-3, -1, 1, 2])) for _ in range(3)]
    columns = {name: listed(column, "int32") for name, column in zip(("starts", "limits", "deltas"), zip(*rows))}
    splits, values = engine.run(*engine.example("RaggedRange", {**columns, "outputs": 2}))
    for place, row in enumerate(rows):
        (alone,) = engine.run(*engine.example("Range", dict(zip(("start", "limit", "delta"), row))))
        assert alone.tolist() == values[splits[place] : splits[place + 1]].tolist() == list(range(*row))


@pytest.mark.parametrize(
    ("kind", "mean", "deviation"), [("RandomStandardNormal", 0, 1), ("UniformReal", 0.5, 12**-0.5)]
)
def test_noise_is_seeded_and_has_its_distribution(kind, mean, deviation):
    first, again, other = (engine.run(*engine.example(kind, {"shape": (9000,), "seed": s}))[0] for s in (-1, -1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
    np.testing.assert_allclose([first.mean(), first.std()], [mean, deviation], atol=0.04)


def test_dropout_keeps_every_cell():
    y, kept = apply("Dropout", counting(3), outputs=2)
    assert (y.tolist(), kept.tolist()) == ([1, 2, 3], [1, 1, 1])


@pytest.mark.parametrize(
    ("layout", "perm", "label"),
    [
        ("NCHW", (0, 2, 3, 1), "NHWC"), ("NHWC", (0, 3, 1, 2), "NCHW"), ("NHWC", (0, 2, 3, 1), "NHWC"),
        ("NCHW", (0, 2, 1, 3), "NCHW"), ("NHWC", (0, 2, 1), "NCHW"), ("NCHW", (0, 2, 1), "NHWC"),
    ],
)  # fmt: skip
def test_transpose_relabels_the_layout_as_the_runtime_does(layout, perm, label):
    report = engine.check(build("Transpose", (2,) * len(perm), layout=layout, perm=perm))
    assert report.nodes[0].outputs[0].format == label


def test_fill_waits_for_a_shape_that_only_a_run_gives():
    net = engine.Builder("test")
    model = net.model(net.add("Fill", "n", np.int32(7), net.input("sizes", (2,), "int32")))
    report = engine.check(model)
    assert (report.nodes[0].status, report.outputs[0].dtype, rules(model)) == ("deferred", np.int32, [])
    assert engine.run(model, [[1, 2]])[0].tolist() == [[7, 7]]


@pytest.mark.parametrize(
    ("kind", "edit", "words"),
    [
        ("Crop", {"offsets": (3, 0, 0)}, "runs past the end of H: offset 3 + size 2 = 5, but x has only 4"),
        ("Crop", {"offsets": (1, 2)}, "takes 1 or 3 offsets, not [1, 2]"),
        ("SpaceToBatchND", {"paddings": (0, 0, 1, 1)}, "pads W to 1 + 5 from x + 1 = 7, which is not a multiple"),
        ("SpaceToBatchND", {"paddings": ((0, 0), None)}, "has a row with no data in its paddings"),
        ("SpaceToBatchND", {"paddings": None}, "has no paddings"),
        ("SpaceToBatchND", {"paddings": (0,) * 8}, "needs 4 value(s) in paddings"),
        ("BatchToSpace", {"block_size": (3, 1)}, "the batch of 4 from x is not a multiple of 3"),
        ("BatchToSpace", {"crops": (3, 2, 0, 0)}, "crops 3 + 2 off H, which has only 2 from x × block 2 = 4"),
        ("BroadcastTo", {"shape": (6, 4)}, "axis 0 is 3 where the target has 6"),
        ("BroadcastTo", {"shape": (-1, 3, 4)}, "has a -1 in [-1, 3, 4] on a new axis"),
        ("Fill", {"shape": (3, -1)}, "needs shape of at least 0, but has [3, -1]"),
        ("Fill", {"shape_dtype": "int64"}, "must be int32 but is int64"),
        ("PadFusion", {"padding_mode": "REFLECT", "paddings": (2, 0, 0, 0)}, "can mirror at most 1 of the 2 from x"),
        ("Transpose", {"perm": (1, 0)}, "reorders 2 axes by [1, 0], but x has 3"),
        ("Reshape", {"shape": (5, -1)}, "12 cells are not a multiple of 5"),
        ("Split", {"size_splits": (2, 2)}, "into [2, 2], which take 4, but x has 5"),
        ("Squeeze", {"axis": (0,)}, "removes axis 0, which must have size 1, but has 2"),
        ("Range", {"delta": 0}, "has a step of 0"),
        ("TileFusion", {"multiples": (2**31 - 1,) * 2}, "over the limit"),
    ],
)
def test_errors_show_the_numbers(kind, edit, words):
    (error,) = engine.check(engine.example(kind)[0].edit(kind, **edit)).errors
    assert words in error.message


@pytest.mark.parametrize(
    ("kind", "recipe", "words"),
    [
        ("Crop", {"x": cells(*[2] * 5), "like": cells(*[1] * 5), "offsets": (0,)}, "at most 4 axes"),
        ("SpaceToBatchND", {"x": cells(1, 2, 2, 2), "block_shape": (1, 1, 2), "paddings": (0,) * 6}, "4 paddings"),
        ("Fill", {"value": listed(1), "shape": (1,) * 9}, "at most 8"),
        ("BroadcastTo", {"x": cells(1), "shape": (1,) * 9}, "at most 8"),
    ],
)
def test_a_device_limit_is_one_warning_that_states_it(kind, recipe, words):
    (found,) = engine.check(engine.example(kind, recipe)[0]).diagnostics
    assert found.severity == "warning" and words in found.message
