"""What generalised linear models share: checks on y, D², and intervals for a new observation."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._data.arguments import Arguments
from .._data.classes import as_successes
from .._data.columns import Columns, listing
from .._data.dataset import Dataset, Schema
from .._data.labels import plain_labels
from .._data.reading import noise_scale
from .._data.recipe import Recipe
from .._data.table import Table
from .._docstrings import documented
from .._families import ExponentialFamily
from .._families.links import LOG
from .._inference.arguments import check_choice
from .._inference.information import null_deviance
from .._inference.outcomes import declared_order
from .._inference.results import Interval
from .._machine import by_pieces
from .._problems.likelihood import Likelihood
from .._problems.problem import Problem
from .._problems.responses import Responses
from .._solvers.glm.fit import LikelihoodSettings
from .._solvers.glm.start import means
from .._typing import Array, Matrix, Target
from .inference import InferenceModel
from .parameters import CovType, Missing, UnseenLevels, WeightType
from .partitioned import by_partition
from .response import ResponseRegressor


class _Deviances(NamedTuple):
    """Of some rows, as weighted means."""

    weight: Any
    own: Any
    null: Any
    rate: Any  # the null model's mean at an offset of zero
    precision: Any  # of that rate


@documented()
class GeneralisedModel(ResponseRegressor, InferenceModel):
    """A subclass names its `_family`."""

    alpha: float
    l1_ratio: Any
    standardize: bool
    tol: float
    max_iter: int

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        warm_start: bool = False,
        cov_type: CovType = "classical",
        lags: int | None = None,
        weight_type: WeightType = "precision",
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    @property
    def _family(self) -> ExponentialFamily:
        raise NotImplementedError

    @property
    def _fitted_family(self) -> ExponentialFamily:
        family = super()._fitted_family
        assert isinstance(family, ExponentialFamily)
        return family

    @property
    def _reading(self) -> Recipe:
        has_labels = self.__sklearn_is_fitted__() and self._fitted_family.models_probability
        return super()._reading._replace(takes_labels=has_labels)

    def _recipe(self, **changes: Any) -> Recipe:
        recipe = super()._recipe(**changes)
        return recipe._replace(takes_labels=self._family.models_probability)

    def _read(self, given: Arguments, like: Schema | None = None, **changes: Any) -> Dataset:
        data = super()._read(given, like, **changes)
        if self._reads_chunks:  # a first pass finds a fault before any step
            if data.count and data.classes is None:
                _require_support(data, self._family)
            return data
        if data.classes is None:
            return data
        return as_successes(data, _outcomes(data) if like is None else _known(like))

    def _read_scored(self, given: Arguments) -> Dataset:
        data = super()._read_scored(given)
        data = data if data.classes is None else as_successes(data, _known(self._schema))
        _require_support(data, self._fitted_family)
        return data

    def _check(self, data: Dataset, needs_mean: bool = True) -> None:
        super()._check(data)
        family = self._family
        if data.in_memory:
            _require_support(data, family)
        if (
            not (needs_mean and self._has_intercept)
            or family.admits(data.first(lambda x: means(x, family, 1))).all()
        ):
            return
        if family.admits(mean := means(data, family, 1)[0]):
            return
        if mean == 0 and not family.allows(-np.ones(1)).any():
            raise ValueError("y is zero in every row, so the log of its mean has no estimate.")
        least, most = family.reach
        raise ValueError(
            f"The mean of y is {mean:g}, but a {family.title} model with the {family.link_name} "
            f"link has means strictly between {least:g} and {most:g}. Check y, or use another link."
        )

    def _likelihood[Kind: Likelihood](
        self, kind: type[Kind], alpha: float, l1_ratio: float, **more: Any
    ) -> Kind:
        return kind(
            fit_intercept=self._has_intercept,
            responses=Responses(self._family),
            alpha=float(alpha),
            l1_ratio=float(l1_ratio),
            standardize=bool(self.standardize),
            tol=float(self.tol),
            max_iter=int(self.max_iter),
            **more,
        )

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        self._check(data)
        if np.ndim(self.l1_ratio):
            raise ValueError("l1_ratio must be one number. GLMCV compares several.")
        return data, self._likelihood(Likelihood, self.alpha, self.l1_ratio)

    def predict_interval(
        self,
        X: Matrix,
        level: float = 0.95,
        kind: str = "mean",
        offset: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Interval:
        """Intervals for the mean at each row, or for a new observation there.

        Parameters
        ----------
        kind : {"mean", "prediction"}
            The second is for Poisson, negative binomial, gamma and Gaussian models. It allows for
            the error of the mean, and for counts it covers at least `level`.
        sample_weight : array of shape (rows,), optional
            The precision of the new observations, which is otherwise 1.
        """
        covariances = self._covariances("predict_interval")
        check_choice(kind, "kind", "mean", "prediction")
        result = self._mean_interval(covariances, X, level, offset)
        if kind == "mean":
            return result
        family = self._fitted_family
        if not family.has_quantiles:
            raise ValueError(
                f'A {family.title} model has no intervals for a new observation. Use kind="mean"'
                + ("." if family.models_probability else ", or QuantileRegressor.")
            )
        mean = result.mean
        share = special.ndtr(-covariances[0].multiplier(result.level))  # smaller, under t
        with np.errstate(all="ignore"):
            weights = np.ravel(noise_scale(X, sample_weight, len(mean))) ** -2.0
            noise = self._fit.information[0].dispersion * family.variance(mean) / weights
            stderr = np.sqrt(noise + result.stderr**2)
            # A rate times its weight is a count.
            lower, upper = (
                family.quantile(x, mean * weights, (stderr * weights) ** 2) / weights
                for x in (share, 1 - share)
            )
        return replace(result, stderr=stderr, lower=lower, upper=upper, kind=kind)

    def _deviances(self, data: Dataset) -> _Deviances:
        family = self._fitted_family
        scores = self._kept_scores(data)[:, 0]
        kept = slice(None) if data.kept is None else data.kept
        y = data.y.column(0)[kept]
        weights = (
            np.ones(len(y)) if data.weights is None else data.weights[kept] / data.total_weight
        )
        weights /= weights.sum()
        own = family.deviance(y, scores, weights)
        if data.n_offsets and (family.link is not LOG or family.variance_power is None):
            rows = np.array([y, weights * data.total_weight, data.kept_offsets()[:, 0]])
            return _Deviances(data.total_weight, own, rows, None, None)
        # The null model is one rate for all exposures, so it is a weighted mean of their rates.
        exposure = family.link.inverse(data.kept_offsets()[:, 0]) if data.n_offsets else 1.0
        rates = y / exposure
        precisions = weights * exposure ** (2 - (family.variance_power or 0))
        rate: Any = np.average(rates, weights=precisions)
        null = (precisions * family.deviance_of_means(rates, rate)).sum()
        return _Deviances(data.total_weight, own, null, rate, precisions.sum())

    def score(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """D²: the share that the model removes of the deviance of an intercept and the offset."""
        family = self._fitted_family
        found = by_partition(self, type(self)._deviances, Arguments(X, y, sample_weight, offset))
        parts = _Deviances(*zip(*found, strict=True))
        share = parts.weight / np.sum(parts.weight)
        if parts.rate[0] is None:  # the null model has no closed form, so the parts hold their rows
            null = _null_deviance(family, *np.hstack(parts.null)) / np.sum(parts.weight)
        else:
            # Deviances split as squares do: within the parts, and between their rates.
            rate: Any = np.average(parts.rate, weights=share * parts.precision)
            null = share @ (
                parts.null + parts.precision * family.deviance_of_means(np.array(parts.rate), rate)
            )
        return float(1 - share @ parts.own / null) if null > 0 else np.nan

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with contextlib.suppress(ValueError, TypeError):  # fit reports a parameter that is wrong
            tags.target_tags.positive_only = self._family.reach[0] == 0
        return tags


def _null_deviance(family: ExponentialFamily, y: Array, weights: Array, offset: Array) -> float:
    n = len(y)
    schema = Schema(Columns(0), Columns(1, flat=True))
    data = Dataset(
        Table([], n),
        Table([y[:, None]], n),
        schema,
        weights,
        n,
        1,
        offset=Table([offset[:, None]], n),
    )
    return null_deviance(data, LikelihoodSettings(family))


def _outcomes(data: Dataset) -> list[Any]:
    """The failure and the success. The base is the first that y declares, or the first sorted."""
    assert data.classes is not None
    labels = plain_labels(data.classes[declared_order(data.classes, data.schema.declared)])
    declared = data.schema.declared or []
    labels = declared if len(labels) == 1 and len(declared) == 2 else labels
    if len(labels) != 2:
        raise ValueError(
            f"A binomial model needs two labels, but y holds {listing(list(map(repr, labels)))}. "
            "For more, use LogisticRegression."
        )
    return labels


def _known(schema: Schema) -> list[Any]:
    if schema.declared is None:
        raise ValueError("y holds labels, but the model was fitted on shares. Pass those.")
    return schema.declared


def _require_support(data: Dataset, family: ExponentialFamily) -> None:
    def of_rows(own: slice) -> tuple[float, float]:
        y = data.y.read(own.start, own.stop)[0, 0]
        y = y if data.weights is None else y[data.weights[own] > 0]
        return y.min(initial=np.inf), y.max(initial=-np.inf)

    least, most = np.transpose(by_pieces(of_rows, data.y.n_rows, data.threads))
    extremes = np.array([least.min(), most.max()])
    if not np.isfinite(extremes).all():
        data.require_finite()
    if not family.allows(extremes).all():
        kept = data.kept
        y = data.y.column(0)[... if kept is None else kept]
        row = int(family.allows(y).argmin())
        raise ValueError(
            f"y is {y[row]:g} in row {row if kept is None else kept[row]}, but the values for a "
            f"{family.title} model must be {family.support}."
        )
