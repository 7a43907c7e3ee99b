import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.stats.diagnostic import het_breuschpagan
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.stats.stattools import durbin_watson, jarque_bera

import fastreg as fr

from ..reference import regression

PER_ROW = ["residuals", "leverage", "standardized", "studentized", "cooks_distance"]
TESTS = ["breusch_pagan", "breusch_pagan_pvalue", "jarque_bera", "skew", "kurtosis", "vif"]


def diagnose(X, y, w=None, **options):
    return fr.LinearRegression(**options).fit(X, y, w).diagnostics(X, y, w)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_agreement_with_statsmodels(rng, weighted, intercept):
    X, y = regression(rng, 120, 4)
    X[:, 1] += 3 * X[:, 0]
    w = rng.uniform(0.3, 3, 120) if weighted else None
    ours, root = (
        diagnose(X, y, w, fit_intercept=intercept),
        np.sqrt(w) if weighted else np.ones(120),
    )
    design = (sm.add_constant(X) if intercept else X) * root[:, None]
    theirs = sm.OLS(y * root, design).fit()
    influence = theirs.get_influence()
    expected = {
        "residuals": theirs.resid / root,
        "leverage": influence.hat_matrix_diag,
        "standardized": influence.resid_studentized_internal,
        "studentized": influence.resid_studentized_external,
        "cooks_distance": influence.cooks_distance[0],
        "condition_number": theirs.condition_number,
        "scaled_condition_number": np.linalg.cond(design / np.linalg.norm(design, axis=0)),
        "durbin_watson": durbin_watson(theirs.resid),
    }
    names = ["jarque_bera", "jarque_bera_pvalue", "skew", "kurtosis"]
    expected |= dict(zip(names, jarque_bera(theirs.resid), strict=True))
    names = ["breusch_pagan", "breusch_pagan_pvalue"]
    expected |= dict(zip(names, het_breuschpagan(theirs.resid, sm.add_constant(X)), strict=False))
    if intercept and not weighted:
        expected["vif"] = [variance_inflation_factor(design, j) for j in range(1, 5)]
    for name, value in expected.items():
        assert_allclose(getattr(ours, name), value, rtol=1e-9, err_msg=name)


def test_frequencies_missing_rows_targets_and_units(rng):
    X, y = regression(rng, 60, 3, 2)
    X, w = np.round(X * 1024), rng.integers(0, 4, 60)
    moved = (X + 1e12) * [2.0**-500, 1, 2.0**500]
    moved[w == 0] = np.nan
    ours = diagnose(moved, y, w, weight_type="frequency")
    for t in range(2):
        repeated = diagnose(X.repeat(w, 0), y[:, t].repeat(w))
        for name in PER_ROW:
            found = getattr(ours, name)
            assert np.isnan(found[w == 0]).all()
            found = found if name == "leverage" else found[:, t]
            assert_allclose(found.repeat(w), getattr(repeated, name), rtol=1e-9, err_msg=name)
        for name in [*TESTS, "durbin_watson"]:
            found = getattr(ours, name)
            assert_allclose(found if name == "vif" else found[t], getattr(repeated, name), 1e-9)


@pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")
def test_degenerate_fits(rng):
    X, y = regression(rng, 30, 2)
    result = diagnose(np.c_[X, np.arange(30) == 4, X[:, 0]], y)
    assert result.leverage[4] == 1 and np.isnan(result.studentized).tolist().index(True) == 4
    assert np.isinf(result.vif).tolist() == [True, False, False, True]
    assert result.condition_number == np.inf and "leverage 1" in repr(result)
    exact = diagnose(X, X @ [1, 2])
    assert not exact.residuals.any() and np.isnan([exact.jarque_bera, exact.breusch_pagan]).all()
    assert "nan" in repr(diagnose(X[:3], y[:3]))


def test_other_rows_are_refused(rng):
    X, y = regression(rng, 30, 2)
    model = fr.LinearRegression().fit(X, y)
    for arguments in ((X[1:], y[1:]), (X, y[::-1]), (X, y, np.full(30, 2))):
        with pytest.raises(ValueError, match="fitted on"):
            model.diagnostics(*arguments)
