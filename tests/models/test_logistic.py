"""Labels, class weights, predictions and cross-validation."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier

import fastreg as fr

from ..reference import responses


def peer(**options):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)


@pytest.fixture
def rows(rng):
    X = rng.standard_normal((300, 4))
    return X, responses(rng, "softmax", X, 3)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 3.0}])
@pytest.mark.parametrize("classes", [2, 3])
def test_agreement_with_scikit_learn(rng, rows, classes, class_weight):
    (X, y), w = rows, rng.uniform(0.5, 2, 300)
    y = np.minimum(y, classes - 1)
    ours, theirs = (
        m(C=0.3, class_weight=class_weight).fit(X, y, w) for m in (fr.LogisticRegression, peer)
    )
    for method in ("decision_function", "predict_proba", "predict_log_proba", "predict"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-6)
    result = ours.evaluate(X, y, w)
    assert_allclose(result.accuracy, theirs.score(X, y, w))
    assert_allclose(
        result.cross_entropy, metrics.log_loss(y, theirs.predict_proba(X), sample_weight=w)
    )


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("multilabel", [False, True])
def test_separate_fits_agree_with_one_vs_rest(rng, rows, multilabel, class_weight):
    X, y = rows
    y = (X[:, :3] + rng.logistic(size=(300, 3)) > 1).astype(int) if multilabel else y
    ours = fr.LogisticRegression(multi_class="ovr", class_weight=class_weight).fit(X, y)
    theirs = OneVsRestClassifier(peer(class_weight=class_weight)).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)
    assert_allclose(ours.predict_log_proba(X), np.log(ours.predict_proba(X)), atol=1e-12)
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)


@pytest.mark.parametrize(
    "kind",
    [
        np.array,
        list,
        pd.Series,
        pd.Categorical,
        pl.Series,
        pa.array,
        lambda y: pl.Series(y, dtype=pl.Categorical),
    ],
)
def test_labels_of_any_type_with_gaps(rows, kind):
    X, y = rows
    names = np.array(["a", "b", "c"], object)[y]
    names[5] = None
    with pytest.raises(ValueError, match=r"y contains NaN .* row 5"):
        fr.LogisticRegression().fit(X, kind(names.tolist()))
    model = fr.LogisticRegression(missing="drop").fit(X, kind(names.tolist()))
    plain = fr.LogisticRegression().fit(X, y, np.arange(300) != 5)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert_array_equal(model.coef_, plain.coef_)
    assert model.score(X, kind(names.tolist())) == plain.score(X, y, np.arange(300) != 5)
    assert model.predict([[np.nan, 0, 0, 0], X[0]]).tolist() == [None, "abc"[plain.predict(X)[0]]]


def test_classes_without_weight_do_not_count(rows):
    X, y = rows
    plain = fr.LogisticRegression().fit(X[y > 0], y[y > 0])
    for model in (
        fr.LogisticRegression().fit(X, y, y > 0),
        fr.LogisticRegression(class_weight={0: 0}).fit(X, y),
    ):
        assert model.classes_.tolist() == [1, 2]
        assert_allclose(model.coef_, plain.coef_, atol=1e-8)
    assert plain.evaluate(X, y).cross_entropy == np.inf


@pytest.mark.parametrize("options", [{}, {"multi_class": "ovr"}])
@pytest.mark.parametrize("classes", [2, 3])
def test_extreme_scores_do_not_overflow(rows, classes, options):
    X, y = rows
    model = fr.LogisticRegression(**options).fit(X, np.minimum(y, classes - 1))
    assert_allclose(model.predict_proba(X * 1e200).sum(axis=1), 1)
    assert np.isfinite(model.predict_log_proba(X * 1e200)).all()


@pytest.mark.parametrize(
    ("options", "y", "extras", "message"),
    [
        ({}, [1, 1, 1, 1], {}, "only one class, 1"),
        ({}, [0, 1, 0], {}, "inconsistent"),
        ({}, [0, "a", 0, "a"], {}, "mixes labels"),
        ({}, [[0, 1], [1, 0], [2, 0], [0, 0]], {}, "holds 2 in row 2"),
        ({}, [[0, 1], [0, 0], [0, 1], [0, 0]], {}, "only one class"),
        ({}, [0, 1, 2, 1], {"offset": np.zeros(4)}, "each of the model's 3 scores"),
        ({}, [0, 1, 0, 1], {"clusters": [0, 0, 1, 1]}, "need C=np.inf"),
        ({"class_weight": {"x": 2}}, [0, 1, 0, 1], {}, "class_weight names 'x'"),
        ({"class_weight": {0: -2}}, [0, 1, 0, 1], {}, "not negative"),
        ({"C": 0}, [0, 1, 0, 1], {}, "'C' parameter"),
    ],
)
def test_bad_calls(options, y, extras, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fr.LogisticRegression(**options).fit(np.c_[[1.0, 2, 4, 3]], y, **extras)


@pytest.mark.filterwarnings("ignore::fastreg.GridEdgeWarning")
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy", "roc_auc_ovr"])
@pytest.mark.parametrize(
    "options", [{}, {"multi_class": "ovr"}, {"standardize": True, "class_weight": "balanced"}]
)
def test_cv_scores_equal_refits(rows, options, scoring):
    (X, y), Cs, ratios = rows, [0.05, 0.5, 5], [0, 0.7]
    model = fr.LogisticRegressionCV(Cs=Cs, l1_ratios=ratios, cv=3, scoring=scoring, **options).fit(
        X, y
    )
    fits = [[fr.LogisticRegression(C=C, l1_ratio=ratio, **options) for C in Cs] for ratio in ratios]
    scores = np.array(
        [[cross_val_score(m, X, y, cv=3, scoring=scoring) for m in row] for row in fits]
    )
    assert_allclose(model.scores_, scores.transpose(2, 0, 1), atol=2e-4)
    chosen = fits[ratios.index(model.l1_ratio_)][Cs.index(model.C_)]
    assert_allclose(model.scores_.mean(axis=0).max(), scores.mean(axis=2).max(), atol=2e-4)
    assert_allclose(model.predict_proba(X), chosen.fit(X, y).predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("ratio", [0, 1])
@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_the_default_grid_suits_the_data(rows, unit, ratio):
    X, y = rows
    model = fr.LogisticRegressionCV(l1_ratios=[ratio], cv=GroupKFold(3))
    model.fit(X * unit, y, groups=np.arange(300) % 7)
    assert model.score(X * unit, y) > fr.LogisticRegression().fit(X, y).score(X, y) - 0.03
    assert (
        model.set_params(rule="1se", cv=3).fit(X * unit, y).C_
        < model.set_params(rule="min").fit(X * unit, y).C_
    )


def test_a_given_grid_warns_at_its_edge(rows):
    with pytest.warns(fr.GridEdgeWarning, match="best C, 0.001, is the largest"):
        fr.LogisticRegressionCV(Cs=[1e-4, 1e-3]).fit(*rows)
