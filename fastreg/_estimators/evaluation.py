"""A model's errors on some rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Schema
from .._inference.results import by_target, target_names
from .._records import Grid, Printed, number, public
from .._solvers.predict import ErrorSums, pooled

_MEASURES = ("mse", "rmse", "mae", "r2", "ss_total", "ss_model", "ss_resid")
_SHOWN_TARGETS = 8


@public
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Printed):
    """Weighted error measures: floats for a flat y, else arrays with one entry for each target.

    `ss_total` and `ss_model` are the squares of y and of the predictions about the mean of y.
    `r2` is 1 - ss_resid / ss_total, and NaN for a constant y. `n` counts the rows used.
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

    @classmethod
    def _of(cls, parts: list[tuple[ErrorSums, int]], schema: Schema) -> Evaluation:
        """From the sums and the count of each part of the rows."""
        sums, n = pooled([part[0] for part in parts]), sum(part[1] for part in parts)
        with np.errstate(all="ignore"):
            mse, unit = sums.residual / sums.weight, sums.unit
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
        return cls(**values, n=n, targets=target_names(schema))

    def to_frame(self) -> Any:
        """A pandas frame with one row for each target."""
        import pandas as pd

        columns = {name: np.atleast_1d(getattr(self, name)) for name in _MEASURES}
        return pd.DataFrame(columns, index=pd.Index(self.targets, name="target"))

    def _parts(self) -> list[str | Grid]:
        more = ["..."] if len(self.targets) > _SHOWN_TARGETS else []
        rows = [[f"n = {self.n:,}", *self.targets[:_SHOWN_TARGETS], *more]]
        for name in _MEASURES:
            values = np.atleast_1d(getattr(self, name))[:_SHOWN_TARGETS]
            rows.append([name, *map(number, values), *more])
        return [Grid(rows)]


@public
@dataclass(frozen=True, repr=False, eq=False)
class ClassifierEvaluation(Printed):
    """A classifier's weighted accuracy and cross-entropy, in nats, on `n` rows."""

    accuracy: float
    cross_entropy: float
    n: int

    def to_frame(self) -> Any:
        """A pandas frame with one row."""
        import pandas as pd

        return pd.DataFrame([vars(self)])

    def _parts(self) -> list[str | Grid]:
        rows = [[name, number(getattr(self, name))] for name in ("accuracy", "cross_entropy")]
        return [Grid([[f"n = {self.n:,}", ""], *rows])]
