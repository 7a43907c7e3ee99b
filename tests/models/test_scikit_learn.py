import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastreg as fr

from ..reference import regression

ESTIMATORS = [
    fr.LinearRegression(),
    fr.LinearRegression(solver="svd", missing="drop"),
    fr.Ridge(),
    fr.Lasso(),
    fr.ElasticNet(),
    fr.LassoCV(alphas=10),
    fr.ElasticNetCV(alphas=10),
    fr.RidgeCV(),
    fr.LogisticRegression(),
    fr.LogisticRegression(l1_ratio=0.5, multi_class="ovr"),
    fr.LogisticRegressionCV(Cs=[1.0]),
    fr.PoissonRegressor(),
    fr.GammaRegressor(),
    fr.TweedieRegressor(),
    fr.GLMCV("poisson", alphas=[0.1]),
    fr.HuberRegressor(),
    fr.QuantileRegressor(),
    fr.PolynomialRegression(),
    fr.PolynomialFeatures(),
    fr.Ridge(positive=True, standardize=True),
]


@pytest.mark.filterwarnings("ignore::fastreg.RankDeficiencyWarning")
@pytest.mark.filterwarnings("ignore:The least populated class")
@parametrize_with_checks(ESTIMATORS)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_in_worker_processes(rng):
    X, y = regression(rng, 3000, 80)
    pipeline, grid = make_pipeline(StandardScaler(), fr.Ridge()), {"ridge__alpha": [1e5, 1]}
    serial, parallel = (GridSearchCV(pipeline, grid, n_jobs=n).fit(X, y) for n in (1, 2))
    assert parallel.best_params_ == {"ridge__alpha": 1}
    assert_array_equal(*(search.cv_results_["mean_test_score"] for search in (serial, parallel)))
    assert "Ridge" in parallel._repr_html_()
