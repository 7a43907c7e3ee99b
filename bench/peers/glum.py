"""glum."""

from functools import partial


def _fits(data, **settings):
    from glum import GeneralizedLinearRegressor

    def fit(tol):
        return GeneralizedLinearRegressor(gradient_tol=tol, **settings).fit(data.X, data.y)

    return (partial(fit, tol) for tol in (1e-3, 1e-4, 1e-6))


def logistic(data):
    if data.y.max() == 1:  # it has no softmax
        alpha, ratio = 1 / data.options.get("C", 1) / len(data.y), data.options.get("l1_ratio", 0)
        solver = "lbfgs" if data.X.shape[1] > 1000 else "auto"
        yield from _fits(data, family="binomial", alpha=alpha, l1_ratio=ratio, solver=solver)


def poisson(data):
    yield from _fits(data, family="poisson", l1_ratio=0, **data.options)


def categories(data):
    from glum import GeneralizedLinearRegressor

    def fit():
        model = GeneralizedLinearRegressor(family="normal", alpha=0, drop_first=True, robust=False)
        return model.fit(data.X, data.y).std_errors(data.X, data.y)[1:11]

    yield fit
