"""R's glmnet."""

from ._r import Code, ladder

_PATH = "c(nrow(fit$beta), as.vector(as.matrix(coef(fit))))"
_CHOICE = 'c(fit$lambda.min, as.vector(coef(fit, s = "lambda.min"))[-1])'


def _thresholds(name, fit, numbers, read, thresholds):
    code = Code(fit.replace("...", "standardize = FALSE, ..."), numbers=numbers, read=read)
    return ladder(name, code, "thresh", thresholds)


def _terms(numbers):
    """The count of columns, then the intercept and coefficients at each alpha."""
    return numbers[1:].reshape(-1, int(numbers[0]) + 1).T


def lasso(data):
    (n, p), is_path = data.X.shape, len(data.options["alphas"]) > 1
    thresholds = (1e-6, 1e-7, 1e-8, 1e-9) if is_path else (1e-4, 1e-5, 1e-6, 1e-7)
    for kind in ("naive", "covariance") if n > p else ("naive",):
        fit = f'glmnet(X, y, lambda = alphas, intercept = FALSE, type.gaussian = "{kind}", ...)'
        yield from _thresholds(kind, fit, _PATH, lambda numbers: _terms(numbers)[1:], thresholds)


def lasso_cv(data):
    fit = "cv.glmnet(X, y, nfolds = 5, ...)"
    yield from _thresholds("", fit, _CHOICE, lambda x: (x[0], x[1:]), (1e-5, 1e-7))


def logistic(data):
    if data.options.get("l1_ratio"):
        fit = 'glmnet(X, y, "binomial", lambda = 1 / C / length(y), ...)'
        yield from _thresholds("", fit, _PATH, _terms, (1e-4, 1e-5, 1e-6, 1e-7))
