"""Many fits pair rows and columns rightly, and predict every row that their data identify."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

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


def test_listed_columns_keep_their_kind(rng):
    frame = panel(rng).assign(k=rng.integers(3, size=240))
    y, zoned = (
        frame.y.to_numpy().reshape(2, -1),
        frame[["t"]][:120].apply(lambda x: x.dt.tz_localize("UTC")),
    )
    listed = [
        frame[["k"]][rows].astype(pd.CategoricalDtype(range(count)))
        for rows, count in ((slice(120), 3), (slice(120, None), 4))
    ]
    assert fr.fit_batch(MODEL, listed, y).coef.shape == (2, 2)
    for other in (zoned.apply(lambda x: x.dt.tz_convert("Asia/Tokyo")), zoned.assign(t=1)):
        for container in (pd.DataFrame, pl.from_pandas, CONTAINERS["arrow"]):
            with pytest.raises(TypeError, match="Give it one type"):
                fr.fit_batch(MODEL, [container(zoned), container(other)], y)
    labels = [np.nan, *frame.label[1:]]
    assert fr.fit_batch(fr.LogisticRegression(missing="drop"), [frame[["x"]]], [labels]).n == 239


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
    assert fits.to_frame().index.tolist() == X.index.tolist()
    with pytest.raises(ValueError, match="different order"):
        fits.predict(X[::-1])


def estimable(rows, new, intercept):
    """Whether each new row is a combination of the rows, which hold small whole numbers."""
    rows, new = (np.insert(x, 0, float(intercept), axis=1) for x in (rows, new))
    rank = np.linalg.matrix_rank(rows)
    return np.array([np.linalg.matrix_rank(np.vstack([rows, row])) == rank for row in new])


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (MODEL, "y"),
        (fr.LinearRegression(cov_type="HC1"), "y"),
        (fr.LinearRegression(positive=True), "y"),
        (fr.LogisticRegression(C=np.inf), "label"),
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")
def test_a_group_without_the_base_level_predicts_its_own_rows(rng, model, target):
    frame = panel(rng, 600).query("flag or g != 'a'")
    model, own = clone(model).set_params(formula=f"{target} ~ x + g"), frame[~frame.flag]
    fits = pickle.loads(pickle.dumps(fr.fit_groups(model, frame, groups=frame.flag)))
    X = pd.get_dummies(own[["x", "g"]])
    single = clone(model).set_params(formula=None).fit(X, own[target])
    expected = single.predict(X) if target == "y" else single.predict_proba(X)[:, 1]
    assert_allclose(fits.predict(own, own.flag), expected, rtol=1e-6)
    with pytest.warns(fr.UnseenLevelWarning, match="'a' in column 'g'"):
        assert np.isfinite(fits.predict(own.assign(g="a"), own.flag)).all()
    assert np.isnan(fits.intercept[0])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("units", ["plain", "mixed", "float32"])
@pytest.mark.parametrize("cov_type", ["classical", "HC0"])
def test_only_rows_that_are_not_estimable_are_nan(rng, intercept, units, cov_type):
    model = fr.LinearRegression(fit_intercept=intercept, cov_type=cov_type)
    rows = [
        rng.integers(3, size=(rng.integers(1, 8), 4)) * (rng.random(4) < 0.8) for _ in range(60)
    ]
    new = [np.vstack([x, 2 * x[0] - x[-1], rng.integers(3, size=(6, 4))]) for x in rows]
    y = [rng.normal(size=(len(x), 2)) for x in rows]
    scale, shift = (
        ([1e-5, 1, 3e150, 0.1], [0, 1.7e9 * intercept, 0, 0]) if units == "mixed" else (0.1, 0)
    )

    def stored(problems):
        return [(x * scale + shift).astype("f4" if units == "float32" else "f8") for x in problems]

    predictions = fr.fit_batch(model, stored(rows), y).predict(stored(new))
    for X, targets, later, found in zip(rows, y, new, predictions, strict=True):
        known = estimable(X, later, intercept)
        X, later = (np.insert(x, 0, float(intercept), axis=1) for x in (1.0 * X, 1.0 * later))
        expected = np.where(known[:, None], later @ np.linalg.lstsq(X, targets)[0], np.nan)
        assert_allclose(found, expected, atol=1e-4)


def test_windows_without_the_base_level_predict_their_own_rows(rng):
    frame = panel(rng)
    X, y = frame[["x", "g"]], frame[["y", "z"]]
    fits = fr.fit_rolling(MODEL, X, y, 7, groups=frame.flag)
    predictions, Z = fits.predict(X), pd.get_dummies(X).to_numpy(float)
    assert np.isnan(fits.intercept[30:]).any()
    for row in range(30, 240):
        own = np.flatnonzero(frame.flag[: row + 1] == frame.flag[row])[-7:]
        assert_allclose(predictions[row], Z[row] @ np.linalg.lstsq(Z[own], y.iloc[own])[0])
