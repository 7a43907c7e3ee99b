"""R's glmnet. In place of a call, a setting has R's code and a reader of its fit's numbers."""

from ._settings import Setting


def _thresholds(name, code, read, thresholds):
    for value in thresholds:
        title = ", ".join(filter(None, [name, f"thresh={value:g}"]))
        call = code.replace("...", f"standardize = FALSE, thresh = {value:g}")
        yield Setting(title, (call, read), name or "thresh")


def _terms(numbers):
    """The count of columns, then the intercept and coefficients at each alpha."""
    return numbers[1:].reshape(-1, int(numbers[0]) + 1).T


def lasso(data):
    (n, p), is_path = data.X.shape, len(data.options["alphas"]) > 1
    thresholds = (1e-6, 1e-7, 1e-8, 1e-9) if is_path else (1e-4, 1e-5, 1e-6, 1e-7)
    for kind in ("naive", "covariance") if n > p else ("naive",):
        code = f'glmnet(X, y, lambda = alphas, intercept = FALSE, type.gaussian = "{kind}", ...)'
        yield from _thresholds(kind, code, lambda numbers: _terms(numbers)[1:], thresholds)


def lasso_cv(data):
    code = "cv.glmnet(X, y, nfolds = 5, ...)"
    yield from _thresholds("", code, lambda numbers: (numbers[0], numbers[1:]), (1e-5, 1e-7))


def logistic(data):
    if data.options.get("l1_ratio"):
        code = 'glmnet(X, y, "binomial", lambda = 1 / C / length(y), ...)'
        yield from _thresholds("", code, _terms, (1e-4, 1e-5, 1e-6, 1e-7))
