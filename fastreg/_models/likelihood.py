"""What the logistic, Poisson and Gamma models share: fitting, its warnings, and inference."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning

from .._data.columns import Columns
from .._data.dataset import Dataset, require_same_order
from .._data.inputs import read_input
from .._families import Family
from .._families.links import LOGIT
from .._inference import arguments
from .._inference.information import Geometry, Information, inform
from .._inference.likelihood import LikelihoodCovariance, wald_pvalue
from .._inference.outcomes import Outcomes
from .._inference.restrictions import read_restrictions
from .._inference.results import GLMSummary, Interval, WaldTest, by_target, target_names, term_names
from .._inference.sandwich import Request
from .._inference.summary import named, title
from .._machine import require_memory, thread_count
from .._solvers.glm.fit import Fit, Fitting, Likelihood
from .._solvers.glm.offsets import require_plausible_offsets
from .._solvers.predict import Predictor, stacked
from .._typing import Array
from ..exceptions import RankDeficiencyWarning, SeparationWarning, caller_level
from .base import LinearModel, penalty_obstacle
from .responses import Responses

_TOO_MANY = "There are over 4,096 coefficients, so no errors are given. Use fastreg.bootstrap."


class Part(NamedTuple):
    """One of a model's separate likelihoods, fitted."""

    fitting: Fitting
    data: Dataset
    problem: Likelihood
    fit: Fit

    def geometry(self, expected: bool = False) -> Geometry:
        return Geometry(self.fitting.rows(self.data), self.fit.predictor, expected)


class LikelihoodModel(LinearModel):
    tol: float
    max_iter: int
    standardize: bool
    _unpenalised: str  # the setting that turns the penalty off
    _family: Family
    _coupling: str
    _information: list[Information]
    _takes_offset = True

    def _read_responses(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, clusters: Any = None
    ) -> tuple[Dataset, Responses, Request]:
        raise NotImplementedError

    def _strength(self, data: Dataset) -> tuple[float, float]:
        """The alpha and l1_ratio of `Likelihood`."""
        raise NotImplementedError

    def _repeats(self, clustered: bool) -> str | None:
        return f"{type(self).__name__} takes"

    def _request(self, data: Dataset, clusters: Any, **given: Any) -> tuple[Dataset, Request]:
        data.require_rows()
        if clusters is not None or given["offset"] is not None:
            require_same_order(**given, clusters=clusters)
        if not hasattr(self, "cov_type"):
            return data, Request("classical", None, [], False)
        data, request = arguments.read_request(self, clusters, data)
        if request.frequencies:
            arguments.check_frequencies(data.weights)
        return data, request

    def _valid_request(self, request: Request) -> Request:
        """Class weights add no information, so classical errors would be too small."""
        if request.is_robust or getattr(self, "class_weight", None) is None:
            return request
        return request._replace(cov_type="HC0")

    def _problem(self, responses: Responses, alpha: float, l1_ratio: float) -> Likelihood:
        return Likelihood(
            responses.family, responses.m, alpha, l1_ratio, self._has_intercept,
            bool(self.standardize), float(self.tol), int(self.max_iter),
        )  # fmt: skip

    def _fit_parts(
        self, data: Dataset, responses: Responses, start: Predictor | None
    ) -> Iterator[Part]:
        """Each part is valid until the next."""
        fitting = None
        for k, own in enumerate(responses.separate(data)):
            problem = self._problem(responses, *self._strength(own))
            if fitting is None or not responses.shares_weights:
                fitting = Fitting(own, problem)
            begin = start and start.select(slice(k * problem.m, (k + 1) * problem.m))
            fit = fitting.fit(own, problem, begin)
            require_plausible_offsets(own, problem.family, fit.predictor)
            yield Part(fitting, own, problem, fit)

    def _fit_rows(self, data: Dataset, responses: Responses, request: Request) -> Self:
        start, shape = None, (responses.width, data.X.width)
        if getattr(self, "warm_start", False) and self.__sklearn_is_fitted__():
            start = self._current_predictor() if self._predictor.coef.shape == shape else None
        require_memory(40 * math.prod(shape), f"Keeping {shape[0]:,} x {shape[1]:,} coefficients")
        penalised = self._strength(data)[0] > 0
        if request.is_robust and penalised:
            raise ValueError(f"Robust and clustered errors need {self._unpenalised}: no penalty.")
        if responses.m > 1 and request.cov_type in ("HC2", "HC3"):
            raise ValueError(f'Softmax has no cov_type={request.cov_type!r}. Use "HC0" or "HC1".')
        request = self._valid_request(request)
        n, fits, information = arguments.observations(data, request.frequencies), [], []
        for k, part in enumerate(self._fit_parts(data, responses, start)):
            fit, geometry = part.fit, None
            if not penalised:
                geometry = part.geometry(not (responses.family.is_canonical or request.is_robust))
                if geometry.full is not None:
                    fit = fit._replace(predictor=geometry.full.shortest(fit.predictor))
                if geometry.basis is not None:
                    information.append(inform(geometry, part.problem, n, request, data.weights))
            subject = f" for {target_names(data.schema)[k]}" * (responses.width > responses.m)
            self._warn(fit, geometry, term_names(data.schema, self._has_intercept), subject)
            fits.append(fit)
        steps = [fit.steps for fit in fits]
        obstacle = penalty_obstacle(self._unpenalised) if penalised else _TOO_MANY
        self._store(
            data.schema,
            stacked([fit.predictor.recentred(fits[0].predictor.centre) for fit in fits]),
            (n, data.dropped),
            n_iter_=np.array(steps) if responses.family.classifies else steps[0],
            **({"classes_": responses.classes} if responses.family.classifies else {}),
            _family=responses.family,
            _coupling=responses.coupling,
            _information=information,
            _obstacle=None if information else obstacle,
        )
        return self

    def _warn(self, fit: Fit, geometry: Geometry | None, terms: list[str], subject: str) -> None:
        def warn(message: str, category: type[Warning]) -> None:
            warnings.warn(message, category, stacklevel=caller_level())

        if geometry is not None and geometry.aliased.any():
            warn(
                f"The data do not identify the coefficients of {named(terms, geometry.aliased)}. "
                "coef_ holds the minimum-norm solution. Remove redundant or constant columns, or "
                "use a penalty.",
                RankDeficiencyWarning,
            )
        if geometry is not None and (geometry.complete or geometry.separated.any()):
            names = named(terms, geometry.separated)
            kind = (
                f"Complete separation{subject}, mainly on {names}: every row"
                if geometry.complete
                else f"Partial separation{subject} on {names}: some rows"
            )
            warn(
                f"{kind} can be fitted perfectly, so the likelihood has no maximum and these "
                "coefficients grow without bound. Remove or merge the columns, or use a penalty.",
                SeparationWarning,
            )
        elif not fit.converged:
            warn(
                f"The fit{subject} had not converged after {fit.steps:,} steps "
                f"(max_iter={self.max_iter}). Raise max_iter, or strengthen the penalty.",
                ConvergenceWarning,
            )

    def _outcomes(self) -> Outcomes:
        return Outcomes.of(self._coupling, np.empty(0), None, False)

    def _covariances(self, method: str) -> list[LikelihoodCovariance]:
        """Of the terms in the tables."""
        self._require_fitted()
        if self._obstacle is not None:
            raise ValueError(f"{method} does not apply to this fit. {self._obstacle}")
        m, contrasts = (
            len(self._predictor.coef) // len(self._information),
            self._outcomes().contrasts,
        )
        return [
            LikelihoodCovariance(
                own, self._centred, self._predictor.select(slice(k * m, k * m + m)), contrasts
            )
            for k, own in enumerate(self._information)
        ]

    def _targets(self) -> list[str]:
        return self._outcomes().names or target_names(self._schema)

    def _shaped(self, **values: Array) -> dict[str, Any]:
        """Without the axis for targets, where it has length one."""
        flat = self._schema._replace(y=Columns(1, flat=True))
        return values | by_target(flat, **{name: x for name, x in values.items() if len(x) == 1})

    def summary(self, level: float = 0.95) -> Any:
        """The coefficients, and for an unpenalised fit their errors, tests and ratios."""
        self._require_fitted()
        if self._obstacle is not None:
            return super().summary(level)
        fits, level = self._covariances("summary"), arguments.check_level(level)
        (n, dropped), terms = self._seen, term_names(self._schema, self._centred)
        parts = [fit.figures(level, n) for fit in fits]
        notes = [
            note
            for fit, part in zip(fits, parts, strict=True)
            for note in fit.notes(terms, part["stderr"])
        ]
        first, modelled = fits[0], self._outcomes().description
        size, df = len(first.estimate) * first.basis.rank, first.df
        details = modelled, first.information.covariance.label, *[f"t({df:.0f})"] * (df < np.inf)
        return GLMSummary(
            title=title(type(self).__name__, n, dropped, *details),
            terms=terms,
            targets=self._targets(),
            level=level,
            notes=list(dict.fromkeys(notes)),
            n=n,
            dropped=dropped,
            df_model=float(size - len(first.estimate) * self._centred),
            df_resid=float(n - size),
            df=df,
            ratio_name="odds ratio" if self._family.classifies else "ratio",
            joint=self._coupling == "softmax",
            **self._shaped(
                **{name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            ),
        )

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: str = "mean", offset: Any = None
    ) -> Interval:
        """Intervals for the mean, which for a classifier is a probability.

        For two classes it is that of the second, and under one-vs-rest each class's own.
        """
        fits, level = self._covariances("predict_interval"), arguments.check_level(level)
        arguments.check_choice(kind, "kind", "mean")
        scores, threads = self._scores(X, offset), thread_count(self.n_jobs)
        table = read_input(X, "X", self._schema.x)[0]
        link = self._family.link
        if self._coupling == "softmax":
            errors = fits[0].logit_errors(table, link.inverse(scores), threads)
            scores = _log_odds(scores)
            link = LOGIT
        else:
            errors = np.hstack([fit.mean_errors(table, threads) for fit in fits])
        half = fits[0].multiplier(level) * errors
        with np.errstate(over="ignore"):
            errors = link.inverse_derivative(scores) * errors
        columns = (
            link.inverse(scores),
            errors,
            link.inverse(scores - half),
            link.inverse(scores + half),
        )
        mean, stderr, lower, upper = (x[:, 0] if x.shape[1] == 1 else x for x in columns)
        return Interval(target_names(self._schema), mean, stderr, lower, upper, level, kind)

    def wald_test(self, R: Any, q: Any = 0.0) -> WaldTest:
        """Test R @ terms = q, as `LinearRegression` does; for softmax, in all classes at once."""
        fits = self._covariances("wald_test")
        R, q = read_restrictions(R, q, term_names(self._schema, self._centred))
        count, df = len(R) * len(fits[0].estimate), fits[0].df
        statistic, pvalue = wald_pvalue(np.array([fit.joint_test(R, q) for fit in fits]), count, df)
        targets = ["all classes"] if self._coupling == "softmax" else self._targets()
        figures = self._shaped(statistic=statistic, pvalue=pvalue)
        return WaldTest(**figures, df_num=count, df_denom=df, targets=targets)

    def sample_coef(self, size: int = 1000, random_state: Any = None) -> Array:
        """Draws of the terms of `summary`: (size, terms), or (size, targets, terms)."""
        fits, rng = self._covariances("sample_coef"), arguments.generator(random_state)
        size = arguments.check_count(size, "size", 1)
        draws = np.concatenate([fit.sample(size, rng) for fit in fits], axis=1)
        return draws[:, 0] if draws.shape[1] == 1 else draws


def _log_odds(scores: Array) -> Array:
    """Of each class against all the others."""
    others = (np.delete(scores, k, axis=1) for k in range(scores.shape[1]))
    return scores - np.column_stack([special.logsumexp(rest, axis=1) for rest in others])
