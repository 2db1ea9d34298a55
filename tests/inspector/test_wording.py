import numpy as np
import pytest

from engine.ir.quantisation import scale_words
from inspector.wording import duration


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "0 µs"), (8.5e-5, "85 µs"), (0.0009996, "1 ms"), (0.9997, "1 s"), (4.77, "4.77 s"), (6e4, "1,000.0 min")],
)
def test_a_time_has_a_fitting_unit(seconds, words):
    assert duration(seconds) == words


def test_a_scale_is_written_without_loss():
    scales = (10 ** np.random.default_rng(0).uniform(-12, 3, 200)).astype(np.float32)
    assert [np.float32(scale_words(scale)) for scale in scales] == list(scales)
    assert (scale_words(0.5), scale_words(1 / 255), scale_words(2)) == ("0.5", "0.003921569", "2")
