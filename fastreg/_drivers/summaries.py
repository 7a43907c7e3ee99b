"""`FitsSummary`: tests and intervals for many fits, with an adjustment across them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special
lazy import pandas as pd

from .._docstrings import documented
from .._records import Grid, Printed, number, public
from .._typing import Array
from .exports import Index, polars_frame, with_ellipsis

FIELDS = "estimate", "stderr", "statistic", "pvalue", "lower", "upper"


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class FitsSummary(Printed):
    """A test and an interval for each term of each fit; NaN where there is no standard error.

    Attributes
    ----------
    estimate : ndarray of shape (fits, terms) or (fits, targets, terms)
        The intercept and the coefficients.
    statistic, pvalue : ndarray
        The two-sided test of each term against zero, with any adjustment in `pvalue`.
    adjust : {"fdr", "bonferroni"} or None
        The adjustment, for each term across all the fits and targets that test it.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> fits = fr.fit_batch(fr.LinearRegression(), X, [[0, 1, 2, 4], [1, 0, 2, 1]])
    >>> fits.summary(adjust="bonferroni").pvalue[:, 1].round(3)
    array([0.035, 1.   ])
    """

    title: str
    terms: list[str]
    estimate: Array
    stderr: Array
    statistic: Array
    pvalue: Array
    lower: Array
    upper: Array
    level: float
    adjust: str | None
    _index: tuple[Any, ...]  # an `Index` of the fits and any targets

    def _rows(self) -> Index:
        return Index(*self._index).crossed(self.terms, "term")

    def to_frame(self) -> Any:
        """A pandas frame with a row for each term of each fit."""
        columns = {name: getattr(self, name).ravel() for name in FIELDS}
        return pd.DataFrame(columns, self._rows().to_pandas())

    def to_polars(self) -> Any:
        """A polars frame with a row for each term of each fit."""
        rows = self._rows()
        rows = rows._replace(names=["fit" if name is None else name for name in rows.names])
        return polars_frame(rows, [(name, getattr(self, name)) for name in FIELDS])

    def _parts(self) -> list[str | Grid]:
        shown, labels = self._rows().shown()
        rows = [
            [label, *(number(getattr(self, name).flat[k]) for name in FIELDS)]
            for k, label in zip(shown, labels, strict=True)
        ]
        return [self.title, Grid([["", *FIELDS], *with_ellipsis(rows, self.estimate.size)])]


def _false_discovery_rates(pvalues: Array) -> Array:
    """Benjamini and Hochberg's, among those that are not NaN."""
    order = np.argsort(pvalues)[: np.count_nonzero(pvalues >= 0)]
    rates = np.full(len(pvalues), np.nan)
    scaled = pvalues[order] * len(order) / np.arange(1, len(order) + 1)
    rates[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return rates


def tested(
    estimate: Array,
    stderr: Array,
    df: Any,
    level: float,
    adjust: str | None,
    statistic: Array | None,
) -> dict[str, Array]:
    """The fields of a summary. Terms are the last axis, which `df` lacks.

    Without a `statistic` the tests are Wald's.
    """
    df = np.broadcast_to(df, estimate.shape[:-1])
    with np.errstate(all="ignore"):
        if statistic is None:
            statistic = estimate / np.where(stderr > 0, stderr, np.nan)
        pvalue = 2 * special.stdtr(df[..., None], -np.abs(statistic))
        by_term = pvalue.reshape(-1, pvalue.shape[-1])
        tests = np.count_nonzero(by_term >= 0, axis=0).clip(1) if adjust == "bonferroni" else 1
        if adjust == "fdr":
            by_term = np.apply_along_axis(_false_discovery_rates, 0, by_term)
        distinct, places = np.unique(df, return_inverse=True)
        half = -special.stdtrit(distinct[:, None], (1 - level) / 2 / tests)[places] * stderr
    return {
        "estimate": estimate,
        "stderr": stderr,
        "statistic": statistic,
        "pvalue": np.minimum(by_term * tests, 1.0).reshape(pvalue.shape),
        "lower": estimate - half,
        "upper": estimate + half,
    }
