"""Fits whose scores have the units of y. The solver's tolerances suit scores of about one."""

import math
from functools import cached_property
from typing import Any

from ..._data.dataset import Dataset
from ..._data.table import Table
from ..._families import Family
from ..._families.links import IDENTITY
from ..._typing import Array
from ..gather import gather_columns
from ..predict import Predictor
from .fit import Fitting, LikelihoodSettings, Maximum

_SLACK = 8  # the factor by which a unit may be off before the rows are rescaled


def fitting_for(data: Dataset, settings: LikelihoodSettings) -> Fitting:
    return (UnitFree if settings.family.link is IDENTITY else Fitting)(data, settings)


def _divided(table: Table, unit: float) -> Table:
    values: Array = table.column(0)
    values /= unit
    return Table([values[:, None]], table.n_rows)


class UnitFree(Fitting):
    """Its `rows` keep the user's units. All its fits are to the y that it was made with."""

    _unit = math.nan
    _last: Any = None, None  # the last fit, in the user's units and in the solver's

    @cached_property
    def _spread(self) -> float:
        alone = self.data.map(Dataset.without_columns, p=0)
        with self.data.naming_faults():
            sums = gather_columns(alone)
        return float(sums.deviations()[1] or abs(sums.shift[1]) or 1.0)

    def _rescale(self, family: Family, settings: LikelihoodSettings) -> None:
        wanted = family.score_unit(lambda: self._spread)
        if self._unit / _SLACK <= wanted <= self._unit * _SLACK:
            return
        unit = self._unit = 2.0 ** round(math.log2(wanted))

        def divided(part: Dataset) -> Dataset:
            offset = part.offset and _divided(part.offset, unit)
            return part.replaced(y=_divided(part.y, unit), offset=offset)

        self._inner = Fitting(self.data.map(divided), settings)
        self._last = None, None

    def fit(
        self,
        data: Dataset,
        settings: LikelihoodSettings,
        start: Predictor | None = None,
        resume: bool = False,
    ) -> Maximum:
        self._rescale(settings.family, settings)
        unit = self._unit
        family, factor = settings.family.in_units(unit) if unit != 1 else (settings.family, 1.0)
        l1 = settings.alpha * settings.l1_ratio * unit / factor
        l2 = settings.alpha * (1 - settings.l1_ratio) * unit * (unit / factor)
        own = settings._replace(family=family, alpha=l1 + l2, l1_ratio=l1 / (l1 + l2 or 1.0))
        start = start and (self._last[1] if start is self._last[0] else start.times(1 / unit))
        found = self._inner.fit(self._inner.data, own, start, resume)
        self._last = found.predictor.times(unit), found.predictor
        return found._replace(predictor=self._last[0])
