import tracemalloc

import numpy as np
import pytest

from engine.analysis.statistics import CHUNK, summarize


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", "float16", "float32", "float64"])
def test_agrees_with_numpy_across_chunks_and_strides(dtype):
    values = np.random.default_rng(0).normal(20, 30, (6, CHUNK)).round(1).clip(0 if dtype == "uint8" else -99, 120)
    array = values.astype(dtype)[::2].T
    wide = array.astype(np.float64)
    found = summarize(array)
    assert (found.minimum, found.maximum, found.zeros) == (wide.min(), wide.max(), (wide == 0).sum())
    assert (found.mean, found.deviation) == pytest.approx((wide.mean(), wide.std()), rel=1e-12)
    assert list(found.counts) == np.histogram(wide, found.edges)[0].tolist()
    assert len(found.counts) <= 64


def test_nan_and_infinity_are_counted_and_left_out_of_the_rest():
    found = summarize(np.array([np.nan, 1, np.inf, 3, -np.inf, -0.0], np.float32))
    assert (found.nans, found.infinities, found.zeros, found.minimum, found.maximum) == (1, 2, 1, 0, 3)
    assert found.mean == pytest.approx(4 / 3)
    assert sum(found.counts) == 3


@pytest.mark.parametrize("array", [np.zeros((0, 3)), np.full(4, np.nan)])
def test_no_finite_value_gives_no_figures(array):
    found = summarize(array)
    assert (found.minimum, found.mean, found.counts, found.size) == (None, None, (), array.size)


@pytest.mark.parametrize(
    ("values", "mean", "deviation"),
    [
        ([2**62 + 1, 2**62 + 3], 2.0**62, 1),
        ([-(2**63), 2**63 - 1], 0, 2.0**63),
        ([-1.7e308, 1.7e308], 0, 1.7e308),
        ([1e-310, 3e-310], 2e-310, 1e-310),
        ([1e9, 1e9 + 2], 1e9 + 1, 1),
        ([0.1] * 7, 0.1, 0),
    ],
)
def test_extreme_values_neither_overflow_nor_cancel(values, mean, deviation):
    found = summarize(np.array(values))
    assert (found.minimum, found.maximum, sum(found.counts)) == (min(values), max(values), len(values))
    assert (found.mean, found.deviation) == pytest.approx((mean, deviation), rel=1e-9, abs=0)


def test_a_scalar_has_one_bin():
    assert summarize(np.array(2.5)).counts == (1,)


def test_text_is_refused():
    with pytest.raises(TypeError, match="real numbers"):
        summarize(np.array(["a"]))


def test_temporaries_stay_small():
    array = np.broadcast_to(np.arange(1000, dtype=np.float32), (10_000, 1000))
    tracemalloc.start()
    found = summarize(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.mean == pytest.approx(499.5)
    assert peak < 4e6
