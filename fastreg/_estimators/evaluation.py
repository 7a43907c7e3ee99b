"""A model's errors on some rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from .._data.dataset import Schema
from .._docstrings import documented
from .._inference.results import by_target, target_names
from .._records import Grid, Printed, number, public
from .._solvers.predict import ErrorSums, pooled
from .._typing import Array

_MEASURES = ("mse", "rmse", "mae", "r2", "ss_total", "ss_model", "ss_resid")
_SHOWN_TARGETS = 8


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Printed):
    """Weighted error measures.

    Attributes
    ----------
    mse, rmse, mae : float, or ndarray of shape (targets,)
        The mean squared error, its root, and the mean absolute error.
    r2 : float, or ndarray of shape (targets,)
        1 - ss_resid / ss_total, and NaN for a constant y.
    ss_total, ss_model : float, or ndarray of shape (targets,)
        The squares of y, and of the predictions, about the mean of y.
    ss_resid : float, or ndarray of shape (targets,)
        The squared errors.
    deviance, mean_deviance : float, ndarray or None
        For a generalised linear model: the weighted sum, and the weighted mean. For a quantile
        they are twice the pinball loss.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3]]
    >>> y = [1.0, 3.1, 4.9, 7.0]
    >>> round(fr.LinearRegression().fit(X, y).evaluate(X, y).rmse, 3)
    0.067
    """

    mse: Any
    rmse: Any
    mae: Any
    r2: Any
    ss_total: Any
    ss_model: Any
    ss_resid: Any
    n: int
    targets: list[str]
    deviance: Any = None
    mean_deviance: Any = None

    @property
    def _names(self) -> tuple[str, ...]:
        return _MEASURES + ("deviance", "mean_deviance") * (self.deviance is not None)

    @classmethod
    def _of(
        cls, parts: list[tuple[ErrorSums, int]], schema: Schema, deviance: Array | None = None
    ) -> Evaluation:
        """From the sums and the count of each part of the rows."""
        sums = pooled([part[0] for part in parts])
        n = sum(part[1] for part in parts)
        with np.errstate(all="ignore"):
            mse = sums.residual / sums.weight
            unit = sums.unit
            measures = [
                mse * unit * unit,
                np.sqrt(mse) * unit,
                sums.absolute / sums.weight * unit,
                np.where(sums.total > 0, 1 - sums.residual / sums.total, np.nan),
                *(
                    x * unit * sums.weight_unit * unit
                    for x in (sums.total, sums.model, sums.residual)
                ),
            ]
        values = by_target(schema, **dict(zip(_MEASURES, measures, strict=True)))
        if deviance is not None:
            mean = deviance / sums.weight / sums.weight_unit
            values |= by_target(schema, deviance=deviance, mean_deviance=mean)
        return cls(**values, n=n, targets=target_names(schema))

    def to_frame(self) -> Any:
        """A pandas frame with one row for each target."""
        columns = {name: np.atleast_1d(getattr(self, name)) for name in self._names}
        return pd.DataFrame(columns, index=pd.Index(self.targets, name="target"))

    def _parts(self) -> list[str | Grid]:
        more = ["..."] if len(self.targets) > _SHOWN_TARGETS else []
        rows = [[f"n = {self.n:,}", *self.targets[:_SHOWN_TARGETS], *more]]
        for name in self._names:
            values = np.atleast_1d(getattr(self, name))[:_SHOWN_TARGETS]
            rows.append([name, *map(number, values), *more])
        return [Grid(rows)]


@documented()
@public
@dataclass(frozen=True, repr=False, eq=False)
class ClassifierEvaluation(Printed):
    """A classifier's weighted measures.

    Attributes
    ----------
    accuracy : float
        The share of the rows that it gets right.
    cross_entropy : float
        The mean log loss, in nats.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = ["no", "no", "yes", "no", "yes", "yes"]
    >>> round(fr.LogisticRegression().fit(X, y).evaluate(X, y).accuracy, 2)
    0.67
    """

    accuracy: float
    cross_entropy: float
    n: int

    def to_frame(self) -> Any:
        """A pandas frame with one row."""
        return pd.DataFrame([vars(self)])

    def _parts(self) -> list[str | Grid]:
        rows = [[name, number(getattr(self, name))] for name in ("accuracy", "cross_entropy")]
        return [Grid([[f"n = {self.n:,}", ""], *rows])]
