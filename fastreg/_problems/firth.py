"""A binomial model under Firth's penalty, whose estimates are finite whatever the rows are."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._data.dataset import Dataset
from .._data.table import Table
from .._inference.arguments import observations
from .._inference.basis import Basis, norms
from .._inference.identification import Identification
from .._inference.information import Information, inform
from .._inference.profile import Profiler
from .._inference.sandwich import Request
from .._solvers.firth import Jeffreys, Peaks
from .._solvers.gather import gather
from .._solvers.glm.chunked_rows import read_rows, rows_in
from .._solvers.glm.frames import design_of
from .._solvers.predict import Predictor
from .fit import Fit
from .likelihood import Likelihood, aliasing, unconverged

_PROFILED = "Intervals and p-values come from the profile of Firth's penalised likelihood."


@dataclass(frozen=True, kw_only=True)
class FirthLikelihood(Likelihood):
    wanted: Literal["intervals", "tests", "outer tests"] = "intervals"  # from the profile

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        design = design_of(data)
        basis = Basis(gather(design)[0], self.fit_intercept)
        if not basis.rank:
            return Likelihood.solve(self, data, start, errors)
        n = data.X.n_rows
        solver = Jeffreys(
            functools.partial(basis.at, design.table()),
            data.y.column(0),
            np.ones(n) if data.weights is None else data.weights,
            np.zeros(n) if data.offset is None else data.offset.column(0),
            data.threads,
        )
        peak, steps = solver.maximise(np.zeros((1, basis.rank)), None, self.max_iter)
        predictor = basis.combined(peak.theta)
        converged = bool(steps[0] < self.max_iter)
        warnings = aliasing(data.schema, self.fit_intercept, ~basis.identified)
        information = []
        if errors is not None:
            information = [self._inform(data, solver, peak, predictor, errors)]
        if errors is not None and self.tests_by_ratio(errors) and converged:
            information = [self._profiled(information[0], solver, peak, basis)]
        return Fit(
            predictor,
            self.fit_intercept,
            converged=converged,
            identified=basis.identified,
            family=self.responses.family,
            information=information,
            attributes={"n_iter_": max(int(steps[0]), 1)},
            warnings=warnings + (() if converged else unconverged(steps[0], self.max_iter)),
        )

    def _inform(
        self, data: Dataset, solver: Jeffreys, peak: Peaks, predictor: Predictor, errors: Request
    ) -> Information:
        """The errors are those of the augmented rows."""
        leverages = solver.leverages(peak.theta[0])
        trials = solver.weights + leverages
        shares = (solver.weights * solver.y + leverages / 2) / np.where(trials > 0, trials, 1.0)
        augmented = data.replaced(y=Table([shares[:, None]], len(shares))).reweighted(trials)
        family = self.responses.family
        rows = read_rows(data, family, 1, self.fit_intercept, penalised=False)
        identification = Identification(rows_in(augmented, family, 1, rows.frame), predictor)
        n = observations(data, errors.frequencies)
        return inform(identification, self.settings(data), n, errors, data.weights, rows)

    def _profiled(
        self, information: Information, solver: Jeffreys, peak: Peaks, basis: Basis
    ) -> Information:
        chosen = basis.identified.copy()
        chosen[1:-1] &= self.wanted != "outer tests"
        if not chosen.any():
            return information
        loadings = basis.root.T[chosen]
        lengths = norms(loadings)
        profiler = Profiler(solver, peak, loadings / lengths[:, None], self.max_iter)
        statistic = np.full(len(chosen), np.nan)
        statistic[chosen] = profiler.tests()
        if self.wanted != "intervals":
            return information._replace(statistic=statistic)
        nodes = profiler.nodes()
        nodes[1:] *= lengths[:, None]
        profile = np.full((3, len(chosen), nodes.shape[2]), np.nan)
        profile[:, chosen] = nodes
        return information._replace(statistic=statistic, profile=profile, remarks=(_PROFILED,))

    def tests_by_ratio(self, errors: Request) -> bool:
        return not errors.is_robust

    def is_degenerate(self, data: Dataset) -> bool:
        return False

    def for_scan(self) -> FirthLikelihood:
        return replace(self, wanted="outer tests")

    def kernel_settings(self) -> None:
        return None
