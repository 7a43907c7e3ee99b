import numpy as np
import pytest

from fastreg._data.inputs import read_input

from ..reference import exact

DTYPES = ["f8", "f4", "f2", "g", ">f8", ">i4", "?", *(k + s for k in "iu" for s in "1248")]
LAYOUTS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "strided": lambda X: X[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1],
    "narrow": lambda X: X[:, :3],
    "broadcast": lambda X: np.broadcast_to(X[:1], X.shape),
    "unaligned": lambda X: np.frombuffer(b"0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
}


def extreme_values(rng, dtype):
    shape = (37, 19)
    if dtype.kind == "f":
        return (rng.standard_normal(shape).astype(dtype) / dtype.type(3)).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    limits = np.iinfo(dtype)
    X = rng.integers(limits.min, limits.max, shape, dtype.newbyteorder("="), endpoint=True)
    X[0], X[2], X[4] = limits.min, limits.max, 1
    return X.astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_and_layout_is_read_exactly(rng, dtype):
    for arrange in LAYOUTS.values():
        X = arrange(extreme_values(rng, np.dtype(dtype)))
        shift, scale = np.arange(X.shape[1]) - 2.0, 2.0 ** rng.integers(-3, 3, X.shape[1])
        truth = ((exact(X) - exact(shift)) * exact(scale))[1:].T
        table, _ = read_input(X, "X")
        high, low = table.read(1, len(X), shift, scale, exact=True)
        assert (abs(exact(high) + exact(low) - truth) <= abs(truth) * 2.0**-104).all()
        plain = table.read(1, len(X), shift, scale)[0]
        np.testing.assert_allclose(plain, truth.astype(float), rtol=5e-16)
