"""The one front end of inference, for least squares and likelihoods."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._data.arguments import Arguments
from .._data.classes import renumbered
from .._data.columns import Columns
from .._data.frames import index_of
from .._docstrings import documented
from .._families import ExponentialFamily
from .._families.links import IDENTITY, LOGIT
from .._inference import arguments
from .._inference.glm_diagnostics import diagnose_likelihood
from .._inference.likelihood import summarise_likelihoods, wald_pvalue
from .._inference.restrictions import read_restrictions
from .._inference.results import Interval, WaldTest, by_target, target_names, term_names
from .._inference.summary import summarise
from .._machine import thread_count
from .._typing import Array, Matrix, Seed, Target
from .base import LinearModel


@documented()
class InferenceModel(LinearModel):
    """Errors are worked out when they are asked for, from what the `Fit` keeps."""

    @property
    def _has_errors(self) -> bool:
        return self._fit.has_covariance

    def _covariances(self, method: str) -> list[Any]:
        """Of the terms in the tables."""
        self._require_fitted()
        if not self._has_errors:
            raise ValueError(f"{method} does not apply to this fit. {self._why_no_errors()}")
        outcomes = self._outcomes()
        return self._fit.covariances(outcomes and outcomes.contrasts)

    def _targets(self) -> list[str]:
        outcomes = self._outcomes()
        return (outcomes and outcomes.names) or target_names(self._schema)

    def _is_flat(self, n_targets: int) -> bool:
        """Whether results for so many targets lack an axis for them."""
        return self._schema.y.flat or (n_targets == 1 and hasattr(self, "classes_"))

    def _shaped(self, **values: Array) -> dict[str, Any]:
        flat = {name: x for name, x in values.items() if self._is_flat(len(x))}
        return values | by_target(self._schema._replace(y=Columns(1, flat=True)), **flat)

    def summary(self, level: float = 0.95) -> Any:
        """The coefficients, and for a free fit their errors, tests and measures of the fit."""
        self._require_fitted()
        if not self._has_errors:
            return super().summary(level)
        fit = self._fit
        covariances = self._covariances("summary")
        level = arguments.check_level(level)
        name = type(self).__name__
        outcomes = self._outcomes()
        if fit.family is None or outcomes is None:
            return summarise(covariances[0], self._schema, name, level)
        return summarise_likelihoods(
            covariances,
            name=name,
            description=outcomes.description,
            terms=term_names(self._schema, fit.fit_intercept),
            targets=self._targets(),
            family=fit.family,
            joint=fit.coupling == "softmax",
            n=fit.observations,
            dropped=fit.dropped,
            level=level,
            shaped=self._shaped,
        )

    def predict_interval(
        self, X: Matrix, level: float = 0.95, kind: str = "mean", offset: ArrayLike | None = None
    ) -> Interval:
        """Intervals for the mean, which for a classifier is a probability.

        For two classes it is that of the second, and under one-vs-rest each class's own.

        Parameters
        ----------
        kind : {"mean"}
            This model has no intervals for a new observation.
        """
        covariances = self._covariances("predict_interval")
        arguments.check_choice(kind, "kind", "mean")
        return self._mean_interval(covariances, X, level, offset)

    def _mean_interval(self, covariances: list[Any], X: Any, level: float, offset: Any) -> Interval:
        level = arguments.check_level(level)
        table, scores = self._new_rows(X, offset)
        threads = thread_count(self.n_jobs)
        link = self._fit.family.link if self._fit.family else IDENTITY
        if self._fit.coupling == "softmax":
            errors = covariances[0].logit_errors(table, link.inverse(scores), threads)
            scores = _log_odds(scores)
            link = LOGIT
        else:
            errors = np.hstack([own.mean_errors(table, threads) for own in covariances])
        errors[table.unseen_rows] = np.nan
        half = covariances[0].multiplier(level) * errors
        with np.errstate(over="ignore"):
            errors *= link.inverse_derivative(scores)
        own: Any = 0 if self._is_flat(scores.shape[1]) else slice(None)
        return Interval(
            targets=target_names(self._schema),
            index=index_of(X),
            mean=link.inverse(scores)[:, own],
            stderr=errors[:, own],
            lower=link.inverse(scores - half)[:, own],
            upper=link.inverse(scores + half)[:, own],
            level=level,
            kind="mean",
        )

    def diagnostics(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Any:
        """Residuals, leverage and Cook's distance, given the fitted rows again."""
        self._covariances("diagnostics")
        fit = self._fit
        if not isinstance(fit.family, ExponentialFamily) or len(fit.predictor.coef) > 1:
            raise ValueError(
                "diagnostics is for least squares and for generalised linear models with one "
                "score. For this model's residuals, subtract predict from y."
            )
        data = self._read_scored(Arguments(X, y, sample_weight, offset))
        data = data if data.classes is None else renumbered(data, self.classes_)
        scores = self._kept_scores(data)[:, 0]
        own = fit.information[0], fit.fit_intercept, fit.frequencies
        return replace(diagnose_likelihood(data, fit.family, scores, *own), index=index_of(X))

    def wald_test(self, R: ArrayLike, q: ArrayLike = 0.0) -> WaldTest:
        """Test R @ terms = q for each target; for softmax, in all classes at once.

        Parameters
        ----------
        R : array of shape (terms,) or (restrictions, terms), or str or list of str
            With the intercept first. A name stands for a row that picks its term.
        q : float or array of shape (restrictions,)
            What R @ terms is under the hypothesis.
        """
        covariances = self._covariances("wald_test")
        R, q = read_restrictions(R, q, term_names(self._schema, self._fit.fit_intercept))
        joint = self._fit.coupling == "softmax"
        count = len(R) * (len(covariances[0].estimate) if joint else 1)
        df = covariances[0].df
        f_values = np.concatenate([own.wald(R, q) for own in covariances])
        statistic, pvalue = wald_pvalue(f_values, count, df)
        return WaldTest(
            **self._shaped(statistic=statistic, pvalue=pvalue),
            df_num=count,
            df_denom=df,
            targets=["all classes"] if joint else self._targets(),
        )

    def sample_coef(self, size: int = 1000, random_state: Seed | None = None) -> Array:
        """Draws of the terms from the distribution that `summary` takes its intervals from.

        The shape is (size, terms), or (size, targets, terms), with the intercept first.

        Parameters
        ----------
        size : int
            How many draws.
        """
        covariances = self._covariances("sample_coef")
        size = arguments.check_count(size, "size", 1)
        rng = arguments.generator(random_state)
        draws = np.concatenate([own.sample(size, rng) for own in covariances], axis=1)
        return draws[:, 0] if self._is_flat(draws.shape[1]) else draws


def _log_odds(scores: Array) -> Array:
    """Of each class against all the others."""
    others = (np.delete(scores, k, axis=1) for k in range(scores.shape[1]))
    return scores - np.column_stack([special.logsumexp(rest, axis=1) for rest in others])
