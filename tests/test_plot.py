import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose

import fastreg as fr

from .reference import regression

NAMES = [r"$\oops{$", "_b"]  # would be read as mathematics, and hidden from a legend


def drawn(ax):
    ax = np.ravel(ax)[0]
    ax.figure.canvas.draw()
    return ax


@pytest.fixture(params=[60, 20_000])
def rows(request, rng):
    X, y = regression(rng, request.param, 2)
    return pd.DataFrame(X, columns=NAMES), y


@pytest.mark.parametrize("kind", [lambda X: X, np.asarray])
def test_plots_of_a_fit_show_its_numbers(rows, kind):
    X, y = kind(rows[0]), rows[1]
    model = fr.LinearRegression().fit(X, y)
    ax = pyplot.subplots()[1]
    assert fr.plot.fit(model, X, y, ax=ax) is ax
    grid, curve = drawn(ax).lines[0].get_data()
    assert_allclose(np.diff(curve) / np.diff(grid), model.coef_[0])
    assert len(fr.plot.residuals(model, X, y)) == 4
    assert drawn(fr.plot.predicted(model, X, y)).get_ylabel() == "actual"
    ax = drawn(fr.plot.coefficients(model))
    assert_allclose(ax.lines[-1].get_xdata(), model.coef_)
    assert [label.get_text() for label in ax.get_yticklabels()] == model.terms_


def test_names_stay_text(rows):
    X, y = rows
    resamples = fr.bootstrap(fr.Ridge(), X, y, n_resamples=50, random_state=0)
    assert drawn(fr.plot.bootstrap(resamples)).get_xlabel() == NAMES[0]
    for ax in (
        fr.plot.path(*fr.lasso_path(X, y)[:2], X.columns),
        fr.plot.rolling(fr.fit_rolling(fr.LinearRegression(), X, y, 20)),
    ):
        assert {text.get_text() for text in drawn(ax).get_legend().get_texts()} == set(NAMES)


@pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")
@pytest.mark.parametrize(
    ("model", "name"),
    [
        (fr.RidgeCV(), "alpha_"),
        (fr.ElasticNetCV(l1_ratio=[0.5, 1]), "alpha_"),
        (fr.LogisticRegressionCV(Cs=3), "C_"),
        (fr.PolynomialRegression([1, 2, 3]), "degree_"),
    ],
)
def test_cv_curves_mark_the_choice(rng, model, name):
    X, y = regression(rng, 100, 2)
    ax = drawn(fr.plot.cv(model.fit(X, y > np.median(y))))
    assert ax.lines[-1].get_xdata()[0] == getattr(model, name)


def test_loss_curves(rows):
    model = fr.SGDRegressor(early_stopping=True, random_state=0).fit(*rows)
    lines = drawn(fr.plot.loss(model)).lines
    assert_allclose(
        [line.get_ydata() for line in lines], [model.loss_curve_, model.validation_curve_]
    )


@pytest.mark.parametrize(("column", "name"), [(None, "a"), ("t", "t"), (-2, "k")])
def test_a_curve_along_any_column_of_a_formula(rng, column, name):
    frame = pd.DataFrame(
        {"id": "x", "a": rng.random(90), "t": pd.date_range("2020", periods=90), "k": [1, 2] * 45}
    )
    frame["y"] = rng.random(90)
    model = fr.LinearRegression(formula="y ~ a + C(k) + t + C(t.dt.month)").fit(frame)
    assert drawn(fr.plot.fit(model, frame, column=column)).get_xlabel() == name
