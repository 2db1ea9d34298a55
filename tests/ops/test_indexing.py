"""Indexing, reduction and detection operators against plain loops, on seeded inputs."""

import itertools
import math

import numpy as np
import pytest

import engine
from engine.model.builder import Builder

seeds = pytest.mark.parametrize("seed", range(12))


def model_of(kind, *arrays, outputs=1, **parameters):
    net = Builder(kind)
    inputs = [net.input(f"x{place}", x.shape, x.dtype) for place, x in enumerate(arrays)]
    return net.model(*net.add_many(kind, "op", outputs, *inputs, **parameters))


def run(kind, *arrays, outputs=1, **parameters):
    results = engine.run(model_of(kind, *arrays, outputs=outputs, **parameters), list(arrays))
    return results if outputs > 1 else results[0]


def drawn(seed, dtype="float32"):
    """A generator, a small tensor with many ties, and one of its axes."""
    random = np.random.default_rng(seed)
    x = random.integers(-4, 5, random.integers(1, 5, random.integers(1, 5))).astype(dtype)
    return random, x, int(random.integers(x.ndim))


def integers(random, low, high, *shape):
    return random.integers(low, high, shape, "int32")


def check(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


@seeds
def test_gather(seed):
    random, x, axis = drawn(seed)
    indices = integers(random, -x.shape[axis], x.shape[axis], *[2, 3][: seed % 3])
    y = run("Gather", x, indices, axis=axis)
    assert y.shape == x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
    for cell in np.ndindex(y.shape):
        end = axis + indices.ndim
        assert y[cell] == x[(*cell[:axis], indices[cell[axis:end]], *cell[end:])]


@seeds
def test_gathering_and_scattering_by_coordinates(seed):
    random, x, axis = drawn(seed)
    indices = np.stack([integers(random, -size, size, 5) for size in x.shape[: axis + 1]], -1)
    updates = random.random((5, *x.shape[axis + 1 :]), "float32")
    replaced, sums = x.copy(), np.zeros_like(x)
    for index, update in zip(map(tuple, indices), updates):
        replaced[index] = update
        sums[index] += update
    check(run("GatherNd", x, indices), [x[tuple(index)] for index in indices])
    check(run("ScatterNdUpdate", x, indices, updates), replaced)
    check(run("TensorScatterAdd", x, indices, updates), x + sums)
    check(run("ScatterNd", indices, updates, shape=x.shape), sums)


@seeds
def test_scatter_elements_undoes_gather_d(seed):
    random, x, axis = drawn(seed)
    order = random.random(x.shape).argsort(axis).astype("int32")
    shuffled = run("GatherD", x, order, axis=axis)
    check(shuffled, np.take_along_axis(x, order, axis))
    check(run("ScatterElements", x * 0, order, shuffled, axis=axis), x)


@seeds
def test_where_broadcasts_and_finds(seed):
    random, x, axis = drawn(seed)
    condition = np.array(random.random(x.shape[axis:] if seed % 3 else ()) < 0.5)
    expected = [a if c else 9 for c, a in zip(np.broadcast_to(condition, x.shape).flat, x.flat)]
    for kind in ("Where", "Select"):
        check(run(kind, condition, x, np.array(9, "float32")), np.reshape(expected, x.shape))
    found = np.reshape([cell for cell in np.ndindex(x.shape) if x[cell]], (-1, x.ndim))
    assert engine.check(model_of("Where", x)).outputs[0].shape is None
    check(run("Where", x), found)
    check(run("NonZero", x), found.T)


@seeds
def test_segment_sums(seed):
    random, x, _ = drawn(seed)
    ids, rows = integers(random, -1, 3, len(x)), integers(random, 0, len(x), 6)
    sums = [sum((row for row, i in zip(x, ids) if i == segment), x[0] * 0) for segment in range(3)]
    check(run("UnsortedSegmentSum", x, ids, num_segments=3), sums)
    ids = np.sort(integers(random, 0, 5, 6))
    sums = [sum((x[row] for row, i in zip(rows, ids) if i == segment), x[0] * 0) for segment in range(ids[-1] + 1)]
    check(run("SparseSegmentSum", x, rows, ids), sums)


@seeds
def test_sparse_form_survives_a_reshape(seed):
    _, x, _ = drawn(seed)
    indices, shape = run("SparseReshape", run("Where", x), outputs=2, shape=x.shape, new_shape=(-1, x.shape[0]))
    dense = run("SparseToDense", indices, x[x != 0], np.zeros((), "float32"), shape=shape.tolist())
    check(dense, x.reshape(-1, x.shape[0]))


def test_max_norm_caps_only_long_rows():
    table = np.array([[3, 4], [0.3, 0.4], [0, 0]], "float32")
    check(run("EmbeddingLookupFusion", table, ids=(0, 1, 2), max_norm=1.0), [[0.6, 0.8], [0.3, 0.4], [0, 0]])


@seeds
@pytest.mark.parametrize(
    ("mode", "summary"),
    {
        "ReduceMean": lambda cells: sum(cells) / len(cells),
        "ReduceMax": max,
        "ReduceMin": min,
        "ReduceProd": math.prod,
        "ReduceASum": lambda cells: sum(map(abs, cells)),
        "ReduceL2": lambda cells: math.hypot(*cells),
    }.items(),
)
def test_reduce(seed, mode, summary):
    random, x, axis = drawn(seed)
    axes = random.permutation(x.ndim)[: axis + 1].tolist()
    y = run("ReduceFusion", x, axes=axes, mode=mode, keep_dims=True)
    for cell in np.ndindex(y.shape):
        cells = x[tuple(slice(None) if a in axes else place for a, place in enumerate(cell))]
        assert y[cell] == pytest.approx(summary(cells.ravel().tolist()), 1e-5, 1e-6)


@seeds
@pytest.mark.parametrize("kind", ["ArgMaxFusion", "ArgMinFusion"])
def test_best_cells_come_first_and_ties_in_order(seed, kind):
    random, x, axis = drawn(seed, "int32")
    x[x == -4] = -(2**31)
    k = int(random.integers(x.shape[axis])) + 1
    indices, values = run(kind, x, outputs=2, axis=axis - x.ndim, top_k=k, keep_dims=True)

    def ranked(line):
        return sorted(range(len(line)), key=line.tolist().__getitem__, reverse=kind == "ArgMaxFusion")[:k]

    check(indices, np.apply_along_axis(ranked, axis, x))
    check(values, np.take_along_axis(x, indices, axis))


def test_nan_never_wins_whatever_top_k_is():
    x = np.array([[1, np.nan, 3]], "float32")
    assert run("ArgMaxFusion", x, axis=1).tolist() == [2]
    assert run("ArgMaxFusion", x, axis=1, top_k=3).tolist() == [[2, 0, 1]]


def test_unsorted_top_k_keeps_the_order_of_the_input():
    values, indices = run("TopKFusion", np.array([5, 1, 9, 7], "float32"), outputs=2, k=3, sorted=False)
    assert (values.tolist(), indices.tolist()) == ([5, 9, 7], [0, 2, 3])


def test_arg_max_knows_its_dtypes_before_its_shapes():
    net = Builder("dynamic")
    report = engine.check(net.model(*net.add_many("ArgMaxFusion", "op", 2, net.input("x", (-1, 4)), axis=1)))
    assert [(y.dtype, y.shape) for y in report.outputs] == [("int32", None), ("float32", None)]


@pytest.mark.parametrize(("width", "exclusive", "reverse"), list(itertools.product([3, 300], *[[False, True]] * 2)))
def test_cumsum(width, exclusive, reverse):
    x = integers(np.random.default_rng(0), -9, 9, 2, 4, width)
    parts = [x[:, i + exclusive :] if reverse else x[:, : i + 1 - exclusive] for i in range(4)]
    check(run("CumSum", x, axis=1, exclusive=exclusive, reverse=reverse), np.stack([p.sum(1) for p in parts], 1))


def overlap(a, b):
    shared = math.prod(max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]), 0) for i in (0, 1))
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


@seeds
def test_suppression_limits_each_class(seed):
    random = np.random.default_rng(seed)
    low, scores = random.random((2, 60, 2), "float32"), random.random((2, 2, 60), "float32")
    boxes, most, expected = np.concatenate([low, low + 0.8], -1), seed + 1, []
    for image, label in np.ndindex(2, 2):
        kept = []
        for box in sorted(range(60), key=lambda box: -scores[image, label, box]):
            if scores[image, label, box] > 0.2 and all(
                overlap(boxes[image, box], boxes[image, k]) <= 0.2 for k in kept
            ):
                kept.append(box)
        expected += [(image, label, box) for box in kept[:most]]
    check(
        run("NonMaxSuppression", boxes, scores, max_output_boxes=most, iou_threshold=0.2, score_threshold=0.2), expected
    )


@seeds
def test_roi_pooling_with_regions_that_leave_the_map(seed):
    random = np.random.default_rng(seed)
    x, corner = random.random((1, 6, 7, 2), "float32") - 2, integers(random, -4, 8, 2)
    (top, left), (height, width) = corner, integers(random, 1, 9, 2)
    y = run(
        "ROIPooling",
        x,
        np.array([[0, top, left, top + height - 1, left + width - 1]], "float32"),
        pooled_h=2,
        pooled_w=4,
        scale=1.0,
    )
    for i, j, channel in np.ndindex(2, 4, 2):
        rows = [r for r in range(6) if i * height // 2 <= r - top < math.ceil((i + 1) * height / 2)]
        columns = [c for c in range(7) if j * width // 4 <= c - left < math.ceil((j + 1) * width / 4)]
        assert y[0, i, j, channel] == max((x[0, r, c, channel] for r in rows for c in columns), default=0)


@pytest.mark.parametrize(("method", "expected"), [("LINEAR", [4, 16, 28, -1]), ("NEAREST", [0, 20, 30, -1])])
def test_crop_and_resize_samples_a_ramp(method, expected):
    ramp, box = np.array([0, 10, 20, 30], "float32").reshape(1, 1, 4, 1), np.array([[0, 0.4, 0, 4]], "float32") / 3
    y = run("CropAndResize", ramp, box, np.zeros(1, "int32"), size=(1, 4), method=method, extrapolation_value=-1.0)
    check(y.ravel(), expected)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("ArgMaxFusion", {"top_k": 5}, "has top_k 5, but x has only 4 cell(s) along axis 1 to choose from"),
        ("ArgMaxFusion", {"top_k": 0}, "has top_k 0, but must find at least 1 cell"),
        ("ArgMinFusion", {"axis": -3}, "names axis -3, but with [3, 4] from x it must lie between -2 and 1"),
        ("ReduceFusion", {"axes": (1, -1)}, "names an axis twice in [1, -1]"),
        ("ReduceFusion", {"mode": "ReduceAll"}, "in mode ReduceAll works on booleans, but x is float32"),
        ("ScatterNd", {"shape": (3, 5)}, "needs updates of shape [3, 5] for indices [3, 1] into [3, 5]"),
        ("ScatterNd", {"shape": (2, 4)}, "is given the index 2, but the output has 2 along axis 0"),
        ("SparseReshape", {"new_shape": (5, -1)}, "cannot make [5, -1] of the dense shape [3, 4], which is 12 cells"),
        ("DetectionPostProcess", {"num_classes": 3}, "has num_classes 3, so it needs that many scores per box"),
    ],
)
def test_errors_give_the_numbers(kind, change, message):
    model, inputs = engine.example(kind)
    with pytest.raises(engine.ModelError) as caught:
        engine.run(model.edit(kind, **change), inputs)
    assert str(caught.value).startswith(f"{kind} {message}")


@pytest.mark.parametrize(
    ("shape", "outputs", "parameters", "message"),
    [
        ((1,) * 9, 1, {"top_k": 1}, "takes at most 8 axes, but x0 has 9"),
        ((), 1, {"top_k": 1}, "x0 is a scalar and has no axes"),
        ((3,), 3, {"top_k": 1}, "or two (indices, values), but the file lists 3"),
        ((3,), 1, {"top_k": 0}, "has top_k 0, but must find at least 1 cell"),
    ],
)
def test_arg_min_explains_its_limits(shape, outputs, parameters, message):
    model = model_of("ArgMinFusion", np.zeros(shape, "float32"), outputs=outputs, **parameters)
    assert message in engine.check(model).errors[0].message


def test_an_index_from_the_data_is_checked_by_the_run():
    with pytest.raises(engine.ModelError, match="index 4, but x0 has 4 along axis 0, so it must lie between -4 and 3"):
        run("Gather", np.zeros(4, "float32"), np.array([1, 4], "int32"), axis=0)


def test_sources_name_the_cell_and_its_index():
    origins = engine.Debugger(*engine.example("Gather")).provenance("Gather").behind((1, 2))
    assert origins.exact
    assert [np.argwhere(mask).tolist() for mask in origins.masks] == [[[0, 2]], [[1]], []]


def test_where_with_one_input_does_not_claim_to_copy():
    x = np.array([0, 5], "float32")
    assert "whole of condition" in engine.Debugger(model_of("Where", x), [x]).provenance("op").behind((0, 0)).sentence
