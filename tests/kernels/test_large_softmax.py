import numpy as np

from engine.kernels.moments import softmax


def test_a_large_softmax_is_right_in_every_row_even_where_exp_overflows():
    x = np.random.default_rng(0).standard_normal((3, 401, 300)).astype("f4")
    x[1, 200] += 500
    x[2, 400] -= 500
    shares = np.exp(x.astype("f8") - x.max(2, keepdims=True))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(softmax(x, (2,)), shares / shares.sum(2, keepdims=True), rtol=1e-5)
