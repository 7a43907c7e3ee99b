"""Many fits pair rows and columns rightly, and predict every row that their data identify."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastreg as fr

from .common import CONTAINERS, panel

MODEL = fr.LinearRegression()


@pytest.mark.parametrize("rows", [3, 12])
def test_frames_with_default_labels_are_as_arrays(rng, rows):
    X, y = rng.normal(size=(4, rows, 3)), rng.normal(size=(4, rows, 2))
    listed, model = list(map(pd.DataFrame, X)), fr.Ridge()
    fits, expected = (
        fr.fit_batch(model, listed, list(map(pd.DataFrame, y))),
        fr.fit_batch(model, X, y),
    )
    assert_allclose(fits.coef, expected.coef)
    listed[1] = listed[1][[2, 0, 1]]
    assert_allclose(fits.predict(listed), expected.predict(X))


@pytest.mark.parametrize("container", CONTAINERS.values(), ids=CONTAINERS)
def test_listed_frames_are_matched_by_name(rng, container):
    frame = panel(rng).assign(z=rng.integers(9, size=240))
    X, y = frame[["x", "z", "g"]], frame.y.to_numpy().reshape(2, -1)
    listed = [container(X[:120]), container(X[120:][["g", "z", "x"]].astype({"z": float}))]
    expected = fr.fit_groups(MODEL, X, frame.y, np.arange(240) // 120)
    assert_allclose(fr.fit_batch(MODEL, listed, y).coef, expected.coef)


def test_arrays_among_frames(rng):
    X, y = pd.DataFrame(rng.normal(size=(20, 2)), columns=["a", "b"]), rng.normal(size=(3, 20))
    turned = X[["b", "a"]]
    fits = fr.fit_batch(MODEL, [X.to_numpy(), X, X], y)
    assert_allclose(fits.predict([turned, X.to_numpy()[:, ::-1], turned]), fits.predict([X] * 3))
    for listed in ([X.to_numpy(), X, turned], [X, X.to_numpy(), turned]):
        with pytest.raises(ValueError, match="mixes arrays"):
            fr.fit_batch(MODEL, listed, y)
    with pytest.raises(TypeError, match="another library"):
        fr.fit_batch(MODEL, [X, X, pl.from_pandas(X)], y)


@pytest.mark.parametrize("index", [None, "t", ["g", "t"]])
def test_windows_refuse_reordered_rows(rng, index):
    frame = panel(rng)
    frame = frame.assign(t=frame.t.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    X = (frame if index is None else frame.set_index(index))[["x", "z"]]
    fits = pickle.loads(pickle.dumps(fr.fit_rolling(MODEL, X, frame.y.to_numpy(), 20)))
    assert_array_equal(fits.predict(X[["z", "x"]]), fits.predict(X.to_numpy()))
    assert fits.to_frame().index.equals(X.index)
    with pytest.raises(ValueError, match="different order"):
        fits.predict(X[::-1])
