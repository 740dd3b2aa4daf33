import numba
import numpy as np

from netuq.jit.simd import any_lane, exp2, log2, vectors_of, where

load, store, splat = vectors_of(4)


@numba.njit
def apply(x, out):
    for row in range(len(x)):
        value = load(x, row)
        store(out[0], row, exp2(value))
        store(out[1], row, log2(exp2(value) * 3))
        store(out[2], row, where((value > 1) & ~(value >= 500), -value, abs(value) / 2))
    return any_lane(load(x, 0) > 2000), any_lane(load(x, 0) == load(x, 0))


def test_vectors_agree_with_numpy():
    x = np.random.default_rng(0).uniform(-1000, 1000, (5000, 4))
    out = np.empty((3, *x.shape))
    assert apply(x, out) == (False, True)
    np.testing.assert_allclose(out[0], np.exp2(x), rtol=1e-14)
    np.testing.assert_allclose(out[1], x + np.log2(3), rtol=1e-14, atol=1e-14)
    np.testing.assert_array_equal(out[2], np.where((x > 1) & (x < 500), -x, abs(x) / 2))
