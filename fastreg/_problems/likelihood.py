"""One likelihood or several separate ones, with any penalty."""

from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.dataset import Dataset, Schema
from .._families.links import IDENTITY
from .._inference.arguments import observations
from .._inference.identification import Identification
from .._inference.information import inform
from .._inference.results import target_names, term_names
from .._inference.sandwich import Request
from .._inference.summary import named
from .._machine import require_memory
from .._solvers.glm.fit import Fitting, LikelihoodSettings, Maximum
from .._solvers.glm.plausible import require_inner_means, require_plausible_offsets
from .._solvers.glm.unit_free import fitting_for
from .._solvers.predict import Predictor, stacked
from .._typing import Array
from ..exceptions import RankDeficiencyWarning, SeparationWarning
from .fit import Fit
from .problem import KernelSettings, Problem
from .responses import Responses


def aliasing(schema: Schema, fit_intercept: bool, aliased: Array) -> tuple[Warning, ...]:
    if not aliased.any():
        return ()
    names = named(term_names(schema, fit_intercept), aliased)
    message = (
        f"The data do not identify the coefficients of {names}. coef_ holds the minimum-norm "
        "solution. Remove redundant or constant columns, or use a penalty."
    )
    return (RankDeficiencyWarning(message),)


def unconverged(steps: int, max_iter: int, subject: str = "") -> tuple[Warning, ...]:
    message = (
        f"The fit{subject} had not converged after {steps:,} steps (max_iter={max_iter}). Raise "
        "max_iter, or strengthen the penalty."
    )
    return (ConvergenceWarning(message),)


@dataclass(frozen=True, kw_only=True)
class Likelihood(Problem):
    """Solved by Newton's method, or under an L1 penalty by proximal Newton steps."""

    responses: Responses
    alpha: float
    l1_ratio: float
    on_total_loss: bool = False  # whether the penalty is added to the summed loss, or to its mean
    class_weighted: bool = False
    standardize: bool
    tol: float
    max_iter: int

    @property
    def is_penalised(self) -> bool:
        return self.alpha > 0

    def settings(self, data: Dataset) -> LikelihoodSettings:
        """For the rows of one separate likelihood."""
        return LikelihoodSettings(
            self.responses.family,
            self.responses.m,
            self.alpha / data.total_weight if self.on_total_loss else self.alpha,
            self.l1_ratio,
            self.fit_intercept,
            self.standardize,
            self.tol,
            self.max_iter,
        )

    def check(self, errors: Request) -> None:
        if self.responses.m > 1 and errors.cov_type in ("HC2", "HC3"):
            raise ValueError(f'Softmax has no cov_type={errors.cov_type!r}. Use "HC0" or "HC1".')

    def solve(
        self, data: Dataset, start: Predictor | None = None, errors: Request | None = None
    ) -> Fit:
        responses = self.responses
        family = responses.family
        m = responses.m
        errors = errors and self.valid_errors(errors)
        shape = f"{responses.width:,} x {data.X.width:,}"
        require_memory(40 * responses.width * data.X.width, f"Keeping {shape} coefficients")
        identified = np.ones(self.fit_intercept + data.X.width, bool)
        separated = False
        predictors = []
        maxima = []
        information = []
        warnings: list[Warning] = []
        fitting = None
        for k, own in enumerate(responses.separate(data)):
            settings = self.settings(own)
            if fitting is None or not responses.shares_weights:
                fitting = fitting_for(own, settings)
            first = start and start.select(slice(k * m, k * m + m))
            maximum, settings = self._maximise(fitting, own, settings, first)
            family = settings.family
            predictor = maximum.predictor
            require_plausible_offsets(own, family, predictor)
            require_inner_means(own, family, maximum)
            identification = None
            if not self.is_penalised and (errors or not maximum.regular):
                expected = errors is not None and (family.is_bounded or not errors.is_robust)
                identification = Identification(fitting.rows(own, family), predictor, expected)
                identified &= identification.identified
                separated |= identification.is_separated
                if identification.full is not None:
                    predictor = identification.full.shortest(predictor)
                if errors and identification.basis is not None:
                    n = observations(data, errors.frequencies)
                    information.append(inform(identification, settings, n, errors, data.weights))
            if identification is not None or not maximum.converged:
                warnings += self._warnings(data, k, maximum, identification)
            predictors.append(predictor)
            maxima.append(maximum)
        steps = [maximum.steps for maximum in maxima]
        return Fit(
            stacked([own.recentred(predictors[0].centre) for own in predictors]),
            self.fit_intercept,
            shrunk=self.is_penalised,
            converged=separated or all(maximum.converged for maximum in maxima),
            separated=separated,
            identified=identified,
            family=family,
            coupling=responses.coupling,
            information=information,
            attributes=responses.attributes
            | {"n_iter_": np.array(steps) if family.classifies else steps[0]},
            warnings=tuple(warnings),
        )

    def _maximise(
        self, fitting: Fitting, data: Dataset, settings: LikelihoodSettings, start: Predictor | None
    ) -> tuple[Maximum, LikelihoodSettings]:
        """And the settings under which it is one."""
        return fitting.fit(data, settings, start), settings

    def valid_errors(self, errors: Request) -> Request:
        """Class weights add no information, so classical errors would be too small."""
        if errors.is_robust or not self.class_weighted:
            return errors
        return errors._replace(cov_type="HC0")

    def _warnings(
        self, data: Dataset, k: int, maximum: Maximum, identification: Identification | None
    ) -> list[Warning]:
        """About separate likelihood k."""
        several = self.responses.width > self.responses.m
        subject = f" for {target_names(data.schema)[k]}" if several else ""
        found: list[Warning] = []
        if identification is not None and identification.aliased.any():
            found += aliasing(data.schema, self.fit_intercept, identification.aliased)
        if identification is not None and identification.is_separated:
            names = named(term_names(data.schema, self.fit_intercept), identification.separated)
            kind = (
                f"Complete separation{subject}, mainly on {names}: every row"
                if identification.complete
                else f"Partial separation{subject} on {names}: some rows"
            )
            firth = self.responses.m == 1 and self.responses.family.models_probability
            found.append(
                SeparationWarning(
                    f"{kind} can be fitted perfectly, so the likelihood has no maximum and these "
                    "coefficients grow without bound. Remove or merge the columns, or use a "
                    "penalty" + ' or GLM("binomial", firth=True)' * firth + "."
                )
            )
        elif not maximum.converged:
            found += unconverged(maximum.steps, self.max_iter, subject)
        return found

    def is_degenerate(self, data: Dataset) -> bool:
        matters = self.fit_intercept or self.responses.family.classifies
        return matters and self.responses.lack_a_class(data)

    def kernel_settings(self) -> KernelSettings | None:
        family = self.responses.family
        # The kernels' tolerances suit no scores that have the units of y, unless one step is exact.
        has_units = family.link is IDENTITY and bool(self.alpha and self.l1_ratio)
        if self.responses.width > 1 or family.is_bounded or has_units:
            return None
        loosest = np.inf if self.is_penalised else LikelihoodSettings._field_defaults["tol"]
        return KernelSettings(
            "likelihood",
            self.fit_intercept,
            l1=self.alpha * self.l1_ratio,
            l2=self.alpha * (1 - self.l1_ratio),
            standardize=self.standardize,
            tol=min(self.tol, loosest),
            max_iter=self.max_iter,
            on_total_loss=self.on_total_loss,
            responses=self.responses,
        )
