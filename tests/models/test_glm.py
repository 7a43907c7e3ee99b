"""The solver behind the logistic, Poisson and Gamma models, on each of its routes."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

import fastreg as fr

from ..reference import likelihood, newton, responses

FAMILIES = ["logistic", "softmax", "poisson", "gamma"]
ROUTES = {
    "small": (200, 5),
    "sampled": (40_000, 8),
    "columns": (1500, 300),
    "wide": (60, 280),
    "sparse": (900, 270),
}


def model_for(family, strength, total, **options):
    """The model whose penalty is `strength` beside the summed loss."""
    if family in ("logistic", "softmax"):
        return fr.LogisticRegression(C=1 / strength if strength else np.inf, **options)
    kind = fr.PoissonRegressor if family == "poisson" else fr.GammaRegressor
    return kind(alpha=strength / total, **options)


def terms(model):
    return np.column_stack([model.intercept_, np.atleast_2d(model.coef_)])


def problem(rng, family, route):
    X = rng.standard_normal(ROUTES[route]) + 0.5
    X[:, 1:] += 0.7 * X[:, :-1]
    if route == "sparse":
        X *= rng.random(X.shape) < 0.03
    return X, responses(rng, family, X, 3), sparse.csr_array if route == "sparse" else np.asarray


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("family", FAMILIES)
def test_defaults_agree_with_a_tight_reference(rng, family, route, plain):
    X, y, kind = problem(rng, family, route)
    w, m = (
        np.ones(len(y)) if plain else rng.integers(3, size=len(y)) * 1.5,
        3 if family == "softmax" else 1,
    )
    offset = np.zeros((len(y), m)) if plain else rng.standard_normal((len(y), m))
    extras = {} if plain else {"sample_weight": w, "offset": offset}
    model = model_for(family, 2.0, w.sum(), fit_intercept=plain).fit(kind(X), y, **extras)
    assert_allclose(terms(model), newton(family, X, y, 2.0, w, offset, plain), atol=1e-6, rtol=0)
    other = model_for(family, 2.0, w.sum(), fit_intercept=plain, n_jobs=3).fit(kind(X), y, **extras)
    assert_array_equal(terms(other), terms(model))


@pytest.mark.parametrize(("ratio", "standardize"), [(1.0, False), (0.5, True)])
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("family", FAMILIES)
def test_l1_fits_meet_the_optimality_conditions(rng, family, route, ratio, standardize):
    X, y, kind = problem(rng, family, route)
    X[:, 0], X[:, 2], w = X[:, 1], 0.0, rng.uniform(0.5, 2, len(y))
    strength = np.sqrt(len(y)) / (4 if route == "sparse" else 2)
    model = model_for(family, strength, w.sum(), l1_ratio=ratio, standardize=standardize)
    coef = terms(model.fit(kind(X), y, w))
    slopes = likelihood(family, coef[:, 0] + X @ coef[:, 1:].T, y)[1].T * w
    unit = np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal()) if standardize else 1.0
    pull = -slopes @ X / strength - (1 - ratio) * unit**2 * coef[:, 1:]
    active, limit = coef[:, 1:] != 0, np.broadcast_to(ratio * unit, pull.shape)
    assert 0 < active.mean() < 1
    assert_allclose(slopes.sum(axis=1) / strength, 0, atol=2e-6)
    assert_allclose(pull[active], (limit * np.sign(coef[:, 1:]))[active], atol=1e-5)
    assert (np.abs(pull) <= limit + 1e-5).all()


def test_l1_softmax_by_gradient_steps_agrees_with_the_joint_step(rng, monkeypatch):
    X, y, _ = problem(rng, "softmax", "small")
    joint = fr.LogisticRegression(C=0.2, l1_ratio=1).fit(X, y)
    monkeypatch.setattr("fastreg._solvers.glm.proximal._JOINT_SIDE", 0)
    assert_allclose(
        terms(fr.LogisticRegression(C=0.2, l1_ratio=1).fit(X, y)), terms(joint), atol=1e-5
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_a_diagonal_preconditioner_alone_converges(rng, monkeypatch, family):
    X, y, kind = problem(rng, family, "sparse")
    monkeypatch.setattr("fastreg._solvers.glm.preconditioners.LARGEST_SIDE", 0)
    model = model_for(family, 1.0, len(y)).fit(kind(X), y)
    assert_allclose(terms(model), newton(family, X, y, 1.0), atol=1e-6, rtol=0)


@pytest.mark.parametrize("n", [300, 30_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_units_row_order_and_repeats_do_not_matter(rng, family, n):
    X = rng.integers(-50, 50, (n, 4)).astype(float)
    y, w = responses(rng, family, X, 3), rng.integers(3, size=n)
    moved = np.add(X, [1.7e9, 0, 0, -3e12]) * [1, 2.0**-700, 2.0**700, 2.0**-10]
    rows = np.repeat(np.arange(n), w)
    rows = rows[np.argsort(y[rows])]
    plain, other = (
        model_for(family, 0, 1).fit(X[rows], y[rows]),
        model_for(family, 0, 1).fit(moved, y, w * 1e-150),
    )
    assert_allclose(other._scores(moved), plain._scores(X), atol=1e-6)
    assert_allclose(
        np.atleast_2d(other.coef_)[:, :3] * [1, 2.0**-700, 2.0**700],
        np.atleast_2d(plain.coef_)[:, :3],
        atol=1e-8,
    )


@pytest.mark.parametrize("strength", [0, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_raw_powers_fit_as_well_as_orthogonal_ones(rng, family, strength):
    t = rng.integers(1990, 2030, 4000).astype(float)
    centred = np.vander((t - 2010) / 10, 5)[:, :4]
    y, X = responses(rng, family, centred, 3), np.vander(t, 5)[:, :4]
    scores = model_for(family, strength * 1e-30, len(y)).fit(X, y)._scores(X)
    truth = newton(family, centred, y)
    assert_allclose(scores, truth[:, 0] + centred @ truth[:, 1:].T, atol=1e-5)


@pytest.mark.parametrize("size", [1e4, 1e8, 1e12])
@pytest.mark.parametrize("C", [1.0, np.inf])
def test_an_outlier_on_the_right_side_changes_nothing(rng, C, size):
    X = rng.standard_normal((300, 2))
    y = X[:, 0] + rng.logistic(size=300) > 0
    X[0, 0], y[0] = size, True
    found, clean = (fr.LogisticRegression(C=C).fit(X[first:], y[first:]) for first in (0, 1))
    assert_allclose(terms(found), terms(clean), atol=1e-6)


def test_rare_positives_and_rare_columns(rng):
    X = np.column_stack([rng.standard_normal((60_000, 5)), rng.random((60_000, 10)) < 2e-4])
    for level in (-5.5, 0):
        y = level + X[:, :5].sum(axis=1) / 2 + rng.logistic(size=len(X)) > 0
        assert_allclose(
            terms(fr.LogisticRegression().fit(X, y)), newton("logistic", X, y, 1.0), atol=1e-6
        )


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_the_unit_of_y_moves_only_the_intercept(rng, family, scale):
    X, y, _ = problem(rng, family, "small")
    plain, scaled = (terms(model_for(family, 0, 1).fit(X, y * unit)) for unit in (1, scale))
    assert_allclose(scaled - np.eye(1, 6) * np.log(scale), plain, atol=1e-7)


@pytest.mark.parametrize("name", ["digits", "wine", "breast_cancer", "iris"])
def test_raw_data_converge(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    truth = newton("softmax" if y.max() > 1 else "logistic", X, y, 1.0)
    assert_allclose(terms(fr.LogisticRegression().fit(X, y)), truth, atol=1e-6, rtol=1e-7)
    assert fr.LogisticRegression(l1_ratio=1).fit(X, y).score(X, y) > 0.95


def test_known_cases():
    X = np.column_stack(
        [1e6 * np.array([3, 5, 2, 8, 6, 4, 7, 9, 5, 6]), [0, 1, 1, 0, 1, 0, 0, 1, 0, 1]]
    )
    model = fr.LogisticRegression().fit(X, [0, 0, 1, 0, 1, 0, 1, 1, 0, 1])
    assert_allclose(terms(model)[0], [-1.8147615888, 2.4612567471e-7, 0.9312936052], rtol=1e-9)
    j, b = np.arange(8.0)[:, None], np.array([0, 0, 1, 0, 1, 0, 1, 1])
    assert_allclose(
        fr.LogisticRegression().fit(1.7e9 + 3600 * j, b).coef_, 1.6502343101e-4, rtol=1e-9
    )
    for y, name in ((b > 0, "True"), (np.array(["No", "Yes"])[b], "'Yes'")):
        model = fr.LogisticRegression(C=np.inf).fit(j, y)
        assert_allclose(terms(model)[0], [-2.0792952607, 0.5940843602], rtol=1e-9)
        assert f"log odds of {name}" in str(model.summary())


@pytest.mark.parametrize("family", FAMILIES)
def test_dependent_columns_get_the_minimum_norm(rng, family):
    X, y, _ = problem(rng, family, "small")
    with pytest.warns(fr.RankDeficiencyWarning, match="x0, x5, x6"):
        model = model_for(family, 0, 1).fit(np.column_stack([X, 3 * X[:, 0], np.ones(len(y))]), y)
    truth = newton(family, X, y)
    shared = truth[:, [1]] / 10
    expected = np.column_stack([truth[:, 0], shared, truth[:, 2:], 3 * shared, 0 * shared])
    assert_allclose(terms(model), expected, atol=1e-6)
    assert_array_equal(np.isnan(np.atleast_2d(model.summary().stderr)[0]), [1, 1, 0, 0, 0, 0, 1, 1])


@pytest.mark.parametrize("n", [200, 30_000])
@pytest.mark.parametrize("case", ["rare", "common", "complete", "softmax", "poisson", "sparse"])
def test_separation_names_its_columns(rng, case, n):
    family = case if case in FAMILIES else "logistic"
    X = rng.standard_normal((n, 3))
    y = responses(rng, family, X, 3)
    X[:, 1] = (y == 0) & ((np.cumsum(y == 0) < 4) | (case == "complete"))
    X[:, 1] = 1 - X[:, 1] if case == "common" else X[:, 1]
    with pytest.warns(fr.SeparationWarning, match=r" on (intercept, )?x1:"):
        model = model_for(family, 0, 1).fit(sparse.csc_array(X) if case == "sparse" else X, y)
    stderr = np.atleast_2d(model.summary().stderr)
    assert np.isnan(stderr[:, 2]).all()
    assert (
        np.isnan(stderr[:, [1, 3]]).all() if case == "complete" else (stderr[:, [1, 3]] < 1).all()
    )
    assert "Separation" in str(model.summary())


def test_the_smallest_separation():
    with pytest.warns(fr.SeparationWarning, match="on x0:"):
        fr.LogisticRegression(C=np.inf).fit(np.c_[[0, 0, 0, 0, 1, 1, 1]], [0, 1, 0, 1, 1, 1, 1])


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_agreement_with_scikit_learn(rng, family):
    X, y, _ = problem(rng, family, "small")
    ours, w = model_for(family, 30, 100), rng.uniform(0, 2, len(y))
    theirs = getattr(linear_model, type(ours).__name__)(
        alpha=0.3, solver="newton-cholesky", tol=1e-12
    )
    assert_allclose(ours.fit(X, y, w).predict(X), theirs.fit(X, y, w).predict(X), rtol=1e-8)
    assert_allclose(ours.score(X, y, w), theirs.score(X, y, w))
    assert_allclose(ours.evaluate(X, y, w).mse, np.average((y - ours.predict(X)) ** 2, weights=w))
    assert_allclose(ours.predict(X, offset=np.log(w)), ours.predict(X) * w)


def test_limits_warn_and_warm_starts_save_steps(rng):
    X, y, _ = problem(rng, "softmax", "small")
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        fr.LogisticRegression(max_iter=2).fit(X, y)
    model = fr.LogisticRegression(warm_start=True).fit(X, y)
    assert model.n_iter_[0] > 2 >= model.fit(X, y).n_iter_[0]


@pytest.mark.parametrize("n", [50, 30_000])
@pytest.mark.parametrize(
    ("family", "argument", "value", "message"),
    [
        ("poisson", "y", -1, "y is -1 in row 7"),
        ("gamma", "y", 0, "y is 0 in row 7"),
        ("poisson", "y", np.nan, "y contains NaN .* row 7"),
        ("logistic", "y", np.nan, "y contains NaN .* row 7"),
        ("logistic", "y", 0.5, "continuous"),
        ("logistic", "X", np.inf, "X contains infinity in column 0, row 7"),
        ("softmax", "X", np.nan, "X contains NaN .* row 7"),
        ("poisson", "offset", -np.inf, "offset contains infinity in row 7"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(rng, family, argument, value, message, n):
    X = rng.standard_normal((n, 8))
    given = {
        "X": X,
        "y": responses(rng, family, X) * 1.0,
        "offset": np.zeros(n) if family == "poisson" else None,
    }
    model = model_for(family, 1, n).fit(**given)
    before, given[argument][7] = pickle.dumps(model), value
    with pytest.raises(ValueError, match=message):
        model.fit(**given)
    assert pickle.dumps(model) == before
    if np.isnan(value):
        clean = {name: x if x is None else np.delete(x, 7, axis=0) for name, x in given.items()}
        assert_allclose(
            terms(model.set_params(missing="drop").fit(**given)),
            terms(model.fit(**clean)),
            atol=1e-6,
        )


@pytest.mark.parametrize("n", [1000, 100_000])
@pytest.mark.parametrize("every", [10, 25, 60])
def test_separation_with_a_rare_outcome(n, every):
    X, y = np.c_[np.arange(n) < 3], (np.arange(n) % every == 0) | (np.arange(n) < 3)
    with pytest.warns(fr.SeparationWarning, match="on x0:"):
        fr.LogisticRegression(C=np.inf).fit(X, y)
    assert fr.fit_batch(fr.LogisticRegression(C=np.inf), [X], [y]).status[0] == fr.Status.SEPARATED


@pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")
@pytest.mark.parametrize("case", ["digits", "dummies", "one-hot"])
def test_softmax_separation_is_followed_to_its_end(case):
    rng = np.random.default_rng(332)
    X, y = np.eye(2)[[0, 0, 0, 1, 1, 1]], np.array([0, 1, 2, 0, 1, 1])
    if case == "digits":
        X, y = datasets.load_digits(return_X_y=True)
    if case == "dummies":
        X = rng.normal(size=(300, 100))
        X[:, 50:] = rng.random((300, 50)) < 0.02
        y = (X @ rng.normal(size=(100, 10)) + rng.gumbel(size=(300, 10))).argmax(axis=1)
    with pytest.warns(fr.SeparationWarning, match="Partial" if case == "one-hot" else "Complete"):
        model = fr.LogisticRegression(C=np.inf).fit(X, y)
    assert case == "one-hot" or model.score(X, y) == 1


def test_degenerate_fits_give_no_false_precision(rng):
    X = rng.standard_normal((50, 1))
    assert np.isnan(fr.GammaRegressor(alpha=0).fit(X, np.exp(X[:, 0])).summary().pvalue).all()
    assert fr.PoissonRegressor(alpha=0).fit(np.c_[[0, 1, 2, 3, 1e4]], [9, 4, 2, 1, 0]).coef_ < 0
    with pytest.warns(fr.RankDeficiencyWarning):
        model = fr.LogisticRegression(C=np.inf, fit_intercept=False).fit(0 * X[:6], [0, 1, 2] * 2)
    assert not model.coef_.any()
    model = fr.LogisticRegression(C=np.inf, class_weight="balanced").fit(X, np.arange(50) < 5)
    assert "HC0" in model.summary().title


@pytest.mark.parametrize("positives", range(2, 12))
def test_one_row_alone_separates(positives):
    with pytest.warns(fr.SeparationWarning, match="on x0:"):
        fr.LogisticRegression(C=np.inf).fit(np.c_[np.arange(100) < 1], np.arange(100) < positives)


def test_an_outlier_between_two_classes_is_no_separation(rng):
    X = rng.standard_normal((600, 2))
    y = responses(rng, "softmax", X, 3)
    X[0, 0], X[1, 0], y[:2] = 1e5, 1e5, [1, 2]
    assert np.isfinite(fr.LogisticRegression(C=np.inf).fit(X, y).summary().stderr).all()


@pytest.mark.parametrize("shape", [(300, 12), (120, 600), (900, 300)], ids=str)
@pytest.mark.parametrize("ratio", [1.0, 0.5])
def test_l1_in_one_kernel_and_on_a_few_columns(rng, shape, ratio):
    X = rng.normal(size=shape) + rng.normal(size=(shape[0], 1)) + 5
    y = X[:, :6] @ rng.normal(size=6) + rng.logistic(size=len(X))
    y = y > np.median(y)
    model = fr.LogisticRegression(C=0.2, l1_ratio=ratio).fit(X, y)
    residuals, coef = y - model.predict_proba(X)[:, 1], model.coef_[0]
    pull = 0.2 * residuals @ X - (1 - ratio) * coef
    assert abs(residuals.sum()) < 1e-6
    assert_allclose(pull[coef != 0], ratio * np.sign(coef[coef != 0]), atol=1e-4)
    assert abs(pull[coef == 0]).max(initial=0) <= ratio + 1e-4
    fits = fr.fit_batch(model, X[None], y[None])
    assert_allclose(fits.coef[0], coef, atol=1e-4)
