"""The records that inference returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import pandas as pd

from .._data.dataset import Schema
from .._docstrings import documented
from .._records import Grid, Printed, counted, number, public
from .._typing import Array

_SHOWN_TARGETS = 4


def term_names(schema: Schema, fit_intercept: bool) -> list[str]:
    names = schema.x.all_names or [f"x{j}" for j in range(schema.x.width)]
    return ["intercept", *names] if fit_intercept else list(names)


def target_names(schema: Schema) -> list[str]:
    y = schema.y
    return ["y"] if y.flat else list(y.names or (f"y{i}" for i in range(y.width)))


def by_target(schema: Schema, **values: Array) -> dict[str, Any]:
    """Arrays whose first axis is the target, without that axis if y is flat."""
    if not schema.y.flat:
        return values
    return {name: x[0] if x.ndim > 1 else float(x[0]) for name, x in values.items()}


def _cell(name: str, value: float) -> str:
    if name == "pvalue":
        return "<1e-300" if value < 1e-300 else f"{value:.3g}"
    return f"{value:.4g}" if name == "statistic" else number(value)


@dataclass(frozen=True, repr=False, eq=False)
class TermTable(Printed):
    """One row for each term, the intercept first. With several targets, they are the first axis."""

    title: str
    terms: list[str]
    targets: list[str]
    estimate: Array
    stderr: Array
    lower: Array
    upper: Array
    level: float
    notes: list[str]

    def _columns(self) -> dict[str, str]:
        """The fields that make the table, and their headings."""
        raise NotImplementedError

    def _footer(self, target: int) -> list[str]:
        return []

    def _line(self, target: int, *items: tuple[str, Any]) -> list[str]:
        """A line of a footer, with those of a target's figures that are known."""
        values = ((label, np.atleast_1d(x)[target]) for label, x in items)
        text = ", ".join(
            f"{label} = {_cell('pvalue' if label == 'p' else '', x)}".replace("= <", "< ")
            for label, x in values
            if not np.isnan(x)
        )
        return [text] if text else []

    def _bounds(self) -> dict[str, str]:
        return {"lower": f"{50 - 50 * self.level:.6g}%", "upper": f"{50 + 50 * self.level:.6g}%"}

    def _parts(self) -> list[str | Grid]:
        parts: list[str | Grid] = [self.title]
        columns = self._columns()
        if np.isnan(self.stderr).all():
            columns = {"estimate": "estimate"}
        for t, target in enumerate(self.targets[:_SHOWN_TARGETS]):
            cells = [
                [_cell(name, x) for x in np.atleast_2d(getattr(self, name))[t].tolist()]
                for name in columns
            ]
            rows = [list(row) for row in zip(self.terms, *cells, strict=True)]
            head = [target if self.estimate.ndim > 1 else "", *columns.values()]
            parts += ["", Grid([head, *rows]), *self._footer(t)]
        if (rest := len(self.targets) - _SHOWN_TARGETS) > 0:
            parts += ["", f"... and {counted(rest, 'more target')}; see to_frame()."]
        return [*parts, *([""] if self.notes else []), *self.notes]

    def to_frame(self) -> Any:
        """A pandas frame with one row for each term, or for each target and term."""
        index = pd.Index(self.terms, name="term")
        if self.estimate.ndim > 1:
            index = pd.MultiIndex.from_product([self.targets, index], names=["target", "term"])
        return pd.DataFrame({name: getattr(self, name).ravel() for name in self._columns()}, index)


@dataclass(frozen=True, repr=False, eq=False)
class TestedTerms(TermTable):
    statistic: Array
    pvalue: Array
    cov: Array
    n: int
    dropped: int
    df_model: float
    df_resid: float
    df: float
    loglik: Any
    aic: Any
    bic: Any

    def _columns(self) -> dict[str, str]:
        names = {"estimate": "estimate", "stderr": "stderr"}
        return (
            names | {"statistic": "z" if self.df == np.inf else "t", "pvalue": "p"} | self._bounds()
        )

    def _likelihood_line(self, target: int) -> list[str]:
        return self._line(
            target, ("log-likelihood", self.loglik), ("AIC", self.aic), ("BIC", self.bic)
        )


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class Summary(TestedTerms):
    """A fit's coefficients with their uncertainty, and measures of the fit.

    Whatever the data do not determine is NaN.

    Attributes
    ----------
    sigma : float, or ndarray of shape (targets,)
        The standard deviation of the noise.
    r2, adj_r2 : float, or ndarray of shape (targets,)
        R², as it is and adjusted for the number of terms. It is uncentred without an intercept.
    fvalue, f_pvalue : float, or ndarray of shape (targets,)
        The test that all slopes are zero.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> summary = fr.LinearRegression().fit(X, y).summary()
    >>> summary.terms, round(summary.r2, 3)
    (['intercept', 'x0'], 0.999)
    """

    sigma: Any
    r2: Any
    adj_r2: Any
    fvalue: Any
    f_pvalue: Any

    @property
    def sigma2(self) -> Any:
        """The residual variance."""
        return self.sigma * self.sigma

    def _footer(self, target: int) -> list[str]:
        test = (f"F({self.df_model:.0f}, {self.df:.0f})", self.fvalue), ("p", self.f_pvalue)
        shares = ("R²", self.r2), ("adjusted R²", self.adj_r2), ("sigma", self.sigma)
        return self._line(target, *shares, *test) + self._likelihood_line(target)


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class GLMSummary(TestedTerms):
    """The summary of a generalised linear model, a classifier, a quantile or a robust fit.

    Softmax has one target for each class but the first, which is the base.

    Attributes
    ----------
    deviance, null_deviance : float, or ndarray with one for each separate likelihood
        That of the fit, and that of an intercept and the offset.
    pseudo_r2 : float or ndarray
        The share of the null deviance that the fit removes. For classes it is McFadden's measure.
    dispersion : float or ndarray
        The one that the errors use: 1 if the family fixes it, and otherwise Pearson's estimate.
    pearson_dispersion : float or ndarray
        Pearson's statistic over `df_resid`. Well above `dispersion`, it shows overdispersion.
    ratio, ratio_lower, ratio_upper : ndarray
        The exponentials of the estimates and bounds: odds ratios, or ratios of means.
        They are NaN under the identity and probit links.
    ratio_name : str
        Their heading in tables.
    joint : bool
        Whether the targets share one likelihood.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = ["no", "no", "yes", "no", "yes", "yes"]
    >>> fr.LogisticRegression(C=float("inf")).fit(X, y).summary().odds_ratio.round(2)
    array([0.05, 3.37])
    """

    deviance: Any
    null_deviance: Any
    pseudo_r2: Any
    dispersion: Any
    ratio: Array
    ratio_lower: Array
    ratio_upper: Array
    ratio_name: str
    joint: bool  # whether the targets share one likelihood
    pearson_dispersion: Any = np.nan

    @property
    def odds_ratio(self) -> Array:
        return self.ratio

    def _columns(self) -> dict[str, str]:
        return super()._columns() | ({"ratio": self.ratio_name} if self.ratio_name else {})

    def _footer(self, target: int) -> list[str]:
        if self.joint and target < min(len(self.targets), _SHOWN_TARGETS) - 1:
            return []
        target *= not self.joint
        fit = ("deviance", self.deviance), ("null deviance", self.null_deviance)
        spread = "Pearson dispersion", self.pearson_dispersion + np.zeros(np.shape(self.deviance))
        line = self._line(target, *fit, ("pseudo R²", self.pseudo_r2), spread)
        return line + self._likelihood_line(target)


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class BootstrapSummary(TermTable):
    """Bootstrap errors and intervals, each from the resamples that identify its term.

    Attributes
    ----------
    bias : ndarray
        The resamples' mean less the estimate.
    unidentified : ndarray
        How many resamples did not identify each term.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.bootstrap(fr.Ridge(), X, y, random_state=0).summary().stderr.round(1)
    array([0.1, 0.1, 0.1, 0.1])
    """

    bias: Array
    unidentified: Array

    def _columns(self) -> dict[str, str]:
        names = {"estimate": "estimate", "bias": "bias", "stderr": "stderr"}
        return names | self._bounds() | {"unidentified": "unidentified"}


@dataclass(frozen=True, repr=False, eq=False)
class RowTable(Printed):
    """One row for each row of X. With several targets, they are the second axis."""

    targets: list[str]
    index: Any = field(default=None, kw_only=True)

    def _columns(self) -> dict[str, Array]:
        raise NotImplementedError

    def _flat_columns(self) -> dict[Any, Array]:
        columns = self._columns()
        if all(x.ndim == 1 for x in columns.values()):
            return columns
        return {
            (target, name): x if x.ndim == 1 else x[:, t]
            for t, target in enumerate(self.targets)
            for name, x in columns.items()
        }

    def to_frame(self) -> Any:
        """A pandas frame with one row for each row of X, and with its index."""
        return pd.DataFrame(self._flat_columns(), self.index)


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class Interval(RowTable):
    """Predictions with their standard errors and bounds; NaN where the data cannot tell.

    Attributes
    ----------
    mean : ndarray of shape (rows,) or (rows, targets)
        The predictions.
    kind : {"prediction", "mean"}
        Whether the bounds are for a new observation, or for its mean.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> interval = fr.LinearRegression().fit(X, y).predict_interval([[4]])
    >>> interval.lower.round(1), interval.upper.round(1)
    (array([8.3]), array([9.6]))
    """

    mean: Array
    stderr: Array
    lower: Array
    upper: Array
    level: float
    kind: str

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ("mean", "stderr", "lower", "upper")}

    def _parts(self) -> list[str | Grid]:
        n = len(self.mean)
        columns = list(self._flat_columns().items())[:8]
        head = ["row", *(name if isinstance(name, str) else " ".join(name) for name, _ in columns)]
        rows = [[str(i), *(number(x[i]) for _, x in columns)] for i in range(min(n, 10))]
        subject = "the mean" if self.kind == "mean" else "a new observation"
        subject += f" of {self.targets[0]!r}" * (self.mean.ndim == 1 and self.targets != ["y"])
        title = f"{100 * self.level:.6g}% intervals for {subject}, {counted(n, 'row')}"
        return [title, Grid([head, *rows, *([["..."] * len(head)] if n > 10 else [])])]


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class WaldTest(Printed):
    """A test of linear restrictions.

    Attributes
    ----------
    statistic : float, or ndarray of shape (targets,)
        F, or chi-squared where `df_denom` is infinite.
    pvalue : float, or ndarray of shape (targets,)
        Its upper tail.
    df_num : int
        The number of restrictions.
    df_denom : float
        The degrees of freedom of the covariance.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> round(fr.LinearRegression().fit(X, y).wald_test([0, 1], 2).pvalue, 2)
    0.68
    """

    statistic: Any
    pvalue: Any
    df_num: int
    df_denom: float
    targets: list[str]

    def to_frame(self) -> Any:
        """A pandas frame with one row for each target."""
        columns = {n: getattr(self, n) for n in ("statistic", "pvalue", "df_num", "df_denom")}
        return pd.DataFrame(columns, pd.Index(self.targets, name="target"))

    def _parts(self) -> list[str | Grid]:
        values = zip(self.targets, *np.atleast_1d(self.statistic, self.pvalue), strict=True)
        rows = [[target, number(f), _cell("pvalue", p)] for target, f, p in values]
        finite = self.df_denom < np.inf
        name = f"F({self.df_num}, {self.df_denom:.0f})" if finite else f"chi²({self.df_num})"
        return [Grid([["Wald test", name, "p"], *rows])]
