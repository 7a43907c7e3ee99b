import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import fastreg as fr

from ..reference import regression


@pytest.mark.parametrize(("n", "p", "k"), [(1, 1, 1), (70, 3, 2), (1000, 300, 5), (70_000, 9, 9)])
def test_predict_with_one_or_many_targets(rng, n, p, k):
    model = fr.Ridge().fit(*regression(rng, 400, p, targets=k))
    X = rng.standard_normal((n, p))
    assert_allclose(model.predict(X), X @ model.coef_.T + model.intercept_, atol=1e-11)


def test_predict_follows_edited_coefficients(rng):
    X, y = regression(rng, 30, 2)
    model = fr.LinearRegression().fit(X + 100, y)
    model.coef_[0], model.intercept_ = 5.0, -1.0
    assert_allclose(model.predict(X), X @ model.coef_ - 1, atol=1e-11)


def test_predict_names_bad_values_even_where_the_coefficient_is_zero():
    model = fr.Ridge().fit([[1, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="infinity in column 0, row 1"):
        model.predict([[1, 0], [np.inf, 0]])
    assert model.predict(np.empty((0, 2))).shape == (0,)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "k"), [(50, None), (200_000, None), (70_000, 3)])
def test_evaluate_matches_the_definitions(rng, n, k, weighted):
    X, y = regression(rng, n, 4, targets=k)
    model = fr.Ridge(5).fit(X[:20], y[:20])
    w = rng.integers(0, 4, n) * (np.arange(n) > n // 2) if weighted else None
    result, fitted = model.evaluate(X, y, w), model.predict(X)
    options = {"sample_weight": w, "multioutput": "raw_values"}
    mean, total = np.average(y, 0, w), n if w is None else w.sum()
    truth = {
        "mse": metrics.mean_squared_error(y, fitted, **options),
        "rmse": metrics.root_mean_squared_error(y, fitted, **options),
        "mae": metrics.mean_absolute_error(y, fitted, **options),
        "r2": metrics.r2_score(y, fitted, **options),
        "ss_total": np.average((y - mean) ** 2, 0, w) * total,
        "ss_model": np.average((fitted - mean) ** 2, 0, w) * total,
        "ss_resid": np.average((y - fitted) ** 2, 0, w) * total,
    }
    for name, value in truth.items():
        assert_allclose(getattr(result, name), value, rtol=1e-11)
        assert_allclose(result.to_frame()[name], value, rtol=1e-11)
    assert_allclose(model.score(X, y, w), truth["r2"].mean(), rtol=1e-11)


@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 2.0**30)])
def test_scores_do_not_depend_on_units(rng, scale, shift):
    X, y = regression(rng, 50, 2)
    y = np.round(y * 64) / 64
    y[0] = 0
    plain, moved = (fr.LinearRegression().fit(X, v).evaluate(X, v) for v in (y, y * scale + shift))
    assert_allclose([moved.r2, moved.rmse / scale], [plain.r2, plain.rmse], rtol=1e-10)


def test_a_constant_target_has_no_r2(rng):
    X, y = rng.random((9, 2)), np.full(9, 0.1)
    model = fr.LinearRegression().fit(X, y)
    assert np.isnan(model.evaluate(X, y).r2)
    assert (model.score(X, y), model.score(X, y + 1)) == (1, 0)


def test_names_stay_text_in_html(rng):
    X, Y = regression(rng, 9, 2, targets=2)
    Y = pd.DataFrame(Y, columns=["<script>", "b"])
    result = fr.LinearRegression().fit(X, Y).evaluate(X, Y)
    assert "<script>" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_()
