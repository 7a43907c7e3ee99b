"""`Evaluation`: a regression's errors on some rows."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.dataset import Dataset
from .._solvers.predict import ErrorSums
from .storage import public

_MEASURES = ("mse", "rmse", "mae", "r2", "ss_total", "ss_model", "ss_resid")
_SHOWN_TARGETS = 8


@public
@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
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
    def _of(cls, sums: ErrorSums, data: Dataset) -> Evaluation:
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
        y = data.schema.y
        targets = ["y"] if y.flat else y.names or [f"y{i}" for i in range(y.width)]
        values = [float(x[0]) for x in measures] if y.flat else measures
        return cls(**dict(zip(_MEASURES, values, strict=True)), n=data.count, targets=targets)

    def to_frame(self) -> Any:
        """A pandas frame with one row for each target."""
        import pandas as pd

        columns = {name: np.atleast_1d(getattr(self, name)) for name in _MEASURES}
        return pd.DataFrame(columns, index=pd.Index(self.targets, name="target"))

    def _cells(self) -> list[list[str]]:
        more = ["..."] if len(self.targets) > _SHOWN_TARGETS else []
        rows = [[f"n = {self.n:,}", *self.targets[:_SHOWN_TARGETS], *more]]
        for name in _MEASURES:
            values = np.atleast_1d(getattr(self, name))[:_SHOWN_TARGETS]
            rows.append([name, *(f"{value:.6g}" for value in values), *more])
        return rows

    def __repr__(self) -> str:
        rows = self._cells()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows
        )

    def _repr_html_(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            inner = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)
            return f"<tr>{inner}</tr>"

        head, *body = self._cells()
        return f"<table>{line(head, 'th')}{''.join(line(row, 'td') for row in body)}</table>"
