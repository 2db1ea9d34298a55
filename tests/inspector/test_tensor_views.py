import itertools
import json

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from inspector.tensors import Card, RecentStatistics, histogram_figure
from inspector.tensors.component import pack
from inspector.tensors.drawing import MARKS, draw
from inspector.tensors.views import MOST_CELLS, Choice, suitable_views

UNTOUCHED = Choice()


def counting(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def shown_cells(drawing):
    """The index of each entry of the buffers, worked out as the browser does."""
    plane = [axis for axis in (drawing["rows"], drawing["columns"]) if axis is not None]
    order = [axis for axis in range(len(drawing["spans"])) if axis not in plane] + plane
    spans = [range(start, start + step * count, step) for start, step, count in drawing["spans"]]
    for indices in itertools.product(*(spans[axis] for axis in order)):
        yield tuple(index for _, index in sorted(zip(order, indices)))


def marked(drawing, mark):
    marks = drawing["buffers"]["marks"].ravel()
    return {cell for cell, bits in zip(shown_cells(drawing), marks) if bits & MARKS[mark]}


@pytest.mark.parametrize(
    ("shape", "axes", "view"),
    [
        ((), None, "grid"),
        ((4, 3, 3, 1), "NHWC", "grid"),
        ((2,) * 8, None, "grid"),
        ((1, 224, 224, 3), "NHWC", "picture"),
        ((1, 1, 28, 28), "NCHW", "picture"),
        ((1, 32, 32, 3), None, "picture"),
        ((1, 56, 56, 64), "NHWC", "mosaic"),
        ((64, 3, 3, 64), "OHWI", "mosaic"),
        ((128, 1, 1, 64), "OHWI", "slice"),
        ((1, 1, 1, 512), "NHWC", "bars"),
        ((1, 1000), None, "bars"),
        ((0, 3), None, "message"),
    ],
)
def test_default_view(shape, axes, view):
    assert draw(Card("x", counting(*shape), axes=axes), UNTOUCHED)["view"] == view


@pytest.mark.parametrize("seed", range(40))
def test_every_view_sends_each_cell_its_own_value_and_marks(seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 4 if seed % 9 > 3 else 12, seed % 9).tolist())
    array, lit = counting(*shape), np.asarray(random.random(shape) < 0.3)
    card = Card("x", array, lit=lit)
    for view in set(suitable_views(card)) - {"histogram"}:
        drawing = draw(card, Choice(view, starts={0: 1}))
        cells = list(shown_cells(drawing))
        assert drawing["buffers"]["values"].ravel().tolist() == [array[cell] for cell in cells]
        assert view != "grid" or len(cells) == array.size
        if lit.any():
            assert set() != marked(drawing, "lit") == {cell for cell in cells if lit[cell]}


def test_small_multiples_are_labelled_by_axis():
    assert draw(Card("y", counting(2, 3, 3, 2), axes="NHWC"), UNTOUCHED)["panelLabels"][1:3] == ["N=0 C=1", "N=1 C=0"]
    assert draw(Card("y", counting(2, 3, 3)), UNTOUCHED)["panelLabels"] == ["[0,:,:]", "[1,:,:]"]


def test_padding_is_hatched_and_lights_at_the_padded_shape():
    lit = np.zeros((3, 3), bool)
    lit[:2, 0] = True
    drawing = draw(Card("x", counting(2, 2), padding=[(1, 0), (0, 1)], lit=lit), UNTOUCHED)
    assert marked(drawing, "hatched") == {(-1, 0), (-1, 1), (-1, 2), (0, 2), (1, 2)}
    assert marked(drawing, "lit") == {(-1, 0), (0, 0)}
    assert drawing["texts"] == ["", "", "", "0", "1", "", "2", "3", ""]


def test_enormous_padding_is_never_allocated():
    drawing = draw(Card("x", counting(2, 2), padding=[(10**9, 0), (-1, 10**9)]), UNTOUCHED)
    assert drawing["buffers"]["values"].size <= 1.1 * MOST_CELLS


def test_a_window_that_leaves_the_array_overhangs_it():
    drawing = draw(Card("x", counting(3, 3), window=[(2, 2), (1, 1)]), UNTOUCHED)
    assert marked(drawing, "window") == {(2, 1), (3, 1)}
    assert marked(drawing, "absent") == {(3, 0), (3, 1), (3, 2)}


@pytest.mark.parametrize("shape", [(1, 112, 112, 64), (3_000_000,), (2, 1_500_000), (2000, 1500)])
def test_a_reduced_view_says_so_and_loses_no_lit_cell_or_extreme(shape):
    array, lit = np.zeros(shape, np.float32), np.zeros(shape, bool)
    array.flat[-1] = 7
    lit.flat[-1] = True
    drawing = draw(Card("x", array, lit=lit), UNTOUCHED)
    assert drawing["note"].startswith("Reduced")
    assert drawing["buffers"]["values"].size <= 1.1 * MOST_CELLS
    assert np.flatnonzero(drawing["buffers"]["marks"]).tolist() == [drawing["buffers"]["marks"].size - 1]
    assert ("max", "7", "") in drawing["statistics"][0]


def test_the_view_moves_to_lit_cells_until_the_user_moves_it():
    lit = np.zeros((5, 20, 30), bool)
    lit[3, 1, 2] = True
    card = Card("x", counting(5, 20, 30), lit=lit, view="slice")
    moved = draw(card, UNTOUCHED)
    assert marked(moved, "lit") == {(3, 1, 2)}
    assert draw(card, Choice(starts={0: 4}, focus=moved["focus"]))["steppers"][0]["value"] == 4


@pytest.mark.parametrize(
    ("array", "texts"),
    [
        (np.array([True, False]), ["T", "F"]),
        (np.array(np.nan), ["NaN"]),
        (np.array([2**62 + 1, -128]), ["4611686018427387905", "-128"]),
        (np.array([np.nan, -np.inf, 0.5, 0.001, 0], np.float16), ["NaN", "-∞", "0.5", "0.00", "0"]),
    ],
)
def test_values_are_sent_exactly_under_a_header_of_strict_json(array, texts):
    data = pack({}, [draw(Card("x", array), UNTOUCHED)])
    end = 4 + int.from_bytes(data[:4], "little")
    (card,) = json.loads(data[4:end], parse_constant=pytest.fail)["cards"]
    assert card["texts"] == texts
    dtype, offset, size = card["buffers"]["values"]
    np.testing.assert_array_equal(np.frombuffer(data[end + offset :][:size], dtype), array)


def test_bars_name_the_top_classes():
    drawing = draw(Card("p", np.array([[0.2, 0.1, 0.7]]), labels=["a", "b", "c"]), UNTOUCHED)
    assert [entry["label"] for entry in drawing["top"]] == ["c", "a", "b"]
    assert not draw(Card("p", np.array([[0.2, np.nan, 0.7]]), labels=["a", "b", "c"]), UNTOUCHED)["top"]


def test_a_mask_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"lit has shape \(3,\)"):
        Card("x", counting(2), lit=np.ones(3, bool))


def test_statistics_do_not_outlive_their_array():
    recent, array = RecentStatistics(), np.arange(3)
    assert recent.of(array) is recent.of(array)
    assert [recent.of(np.full(3, value)).maximum for value in range(20)] == list(range(20))


def test_histogram_figure_has_a_bar_per_integer():
    figure = histogram_figure(Card("x", np.array([1, 1, 3])).statistics)
    assert (figure.data[0].x, figure.data[0].y) == ((1, 2, 3), (2, 0, 1))


def test_the_row_mounts_in_an_app():
    def page():
        import numpy as np

        from inspector.tensors import Card, show_tensors

        show_tensors({0: Card("x", np.eye(2)), 1: Card("y", before="→")}, {}, ("choose",), key="row", height="300px")

    app = AppTest.from_function(page, default_timeout=30).run()
    assert not app.exception
    assert len(app.get("bidi_component")) == 1


def test_a_nan_in_a_skipped_cell_is_still_marked():
    array = np.zeros((600, 600), np.float32)
    array[301, 11] = np.nan
    assert marked(draw(Card("x", array), UNTOUCHED), "nonfinite") == {(300, 10)}
