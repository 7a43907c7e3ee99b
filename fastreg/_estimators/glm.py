"""`GLM` and `GLMCV`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.dataset import Dataset
from .._docstrings import documented
from .._families import (
    Binomial,
    ExponentialFamily,
    Gamma,
    Gaussian,
    NegativeBinomial,
    Poisson,
    tweedie,
)
from .._problems.firth import FirthLikelihood
from .._problems.glm_cv import Deviance, TunedGLM
from .._problems.likelihood import Likelihood
from .._problems.problem import Problem
from .._problems.theta import ThetaLikelihood
from .._records import public
from .._typing import CV, LabelsLike, Matrix, Strengths, Target
from .generalised import GeneralisedModel
from .parameters import CovType, FamilyName, LinkName, Missing, UnseenLevels, WeightType
from .selection import fold_count, read_folding

_USUAL_LINKS = {"gaussian": "identity", "binomial": "logit"}
_USUAL_POWER = 1.5


def _family_of(model: GLM | GLMCV) -> ExponentialFamily:
    name = model.family
    for parameter, owner in (("power", "tweedie"), ("theta", "negative_binomial")):
        if getattr(model, parameter) is not None and name != owner:
            raise ValueError(f'{parameter} is for family="{owner}", not {name!r}. Leave it out.')
    link = _USUAL_LINKS.get(name, "log") if model.link in (None, "auto") else str(model.link)
    if name == "tweedie":
        return tweedie(float(_USUAL_POWER if model.power is None else model.power), link)
    if name == "negative_binomial":
        return NegativeBinomial(link_name=link, theta=float(model.theta or 1.0))
    kinds = {"gaussian": Gaussian, "binomial": Binomial, "poisson": Poisson, "gamma": Gamma}
    if name not in kinds:
        raise ValueError(f"There is no family {name!r}.")
    return kinds[name](link_name=link)


def _kind_of(model: GLM | GLMCV) -> type[Likelihood]:
    is_open = model.family == "negative_binomial" and model.theta is None
    return ThetaLikelihood if is_open else Likelihood


def _theta_of(model: GLM | GLMCV) -> float:
    model._require_fitted()
    if "theta" not in (parameters := model._fitted_family.parameters):
        raise AttributeError("Only a negative binomial model has theta_.")
    return parameters["theta"]


@documented()
@public
class GLM(GeneralisedModel):
    """A generalised linear model, by default without a penalty. It predicts the mean of y.

    It minimises half the weighted mean deviance plus the penalty of `ElasticNet`.

    Parameters
    ----------
    family : {"gaussian", "binomial", "poisson", "gamma", "tweedie", "negative_binomial"}
        A binomial y holds two labels, or shares with the trials as `sample_weight`.
    link : {"identity", "log", "logit", "probit", "cloglog"}
        The default is the identity for "gaussian", the logit for "binomial", and otherwise the log.
    power : float
        For "tweedie": the variance goes as this power of the mean. The default is 1.5.
    theta : float
        For "negative_binomial": the variance is mean + mean**2 / theta. By default it is estimated.
    alpha : float
        The strength of the penalty. `summary` gives errors if it is 0.
    dispersion : {"auto", "pearson"}
        "pearson" scales the errors of binomial and count models by the estimated dispersion, as
        those of the other families always are.
    firth : bool
        For "binomial" with the logit: whether to add Firth's penalty, which keeps estimates finite
        under separation. Intervals and p-values then come from the profile likelihood.
    tol : float
        The last step changes the vector of all rows' scores by at most about this length. Under the
        identity link it counts in deviations of y.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    theta_ : float
        For "negative_binomial": the estimate, or the value that was given.
    n_iter_ : int
        The Newton steps.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[1], [2], [3], [4]]
    >>> model = fr.GLM("binomial").fit(X, [0.1, 0.3, 0.6, 0.9], sample_weight=[10] * 4)
    >>> model.summary().estimate.round(3)
    array([-3.718,  1.424])
    """

    family: str
    link: str | None
    power: float | None
    theta: float | None
    dispersion: str
    firth: bool
    theta_ = property(_theta_of)

    def __init__(
        self,
        family: FamilyName = "gaussian",
        *,
        link: LinkName | None = None,
        power: float | None = None,
        theta: float | None = None,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        dispersion: Literal["auto", "pearson"] = "auto",
        firth: bool = False,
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
        family = _family_of(self)
        return replace(family, quasi=True) if self.dispersion == "pearson" else family

    @property
    def _needs_all_rows(self) -> str | None:
        return "firth=True" if self.firth else None

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        if not self.firth:
            data, _ = super()._pose(data, given)
            return data, self._likelihood(_kind_of(self), self.alpha, self.l1_ratio)
        if self._family != Binomial() or np.any(self.alpha):
            raise ValueError(
                'firth=True is for family="binomial" with the logit link, no other penalty and '
                'dispersion="auto".'
            )
        self._check(data, needs_mean=False)
        wanted = "tests" if given.for_many else "intervals"
        return data, self._likelihood(FirthLikelihood, 0.0, 0.0, wanted=wanted)


@documented(like=GLM)
@public
class GLMCV(GeneralisedModel):
    """`GLM` with alpha, and optionally `l1_ratio`, chosen by the deviance of held-out rows.

    Parameters
    ----------
    alphas : int or array
        The values to try, or how many. Unless they are given they suit the scale of the data, and
        are extended while the first or last is the best.
    l1_ratio : float or list of float
        The share of the penalty that is L1, or several to compare.
    cv : int, splitter or iterable of (train, test)
        The default is 5 consecutive folds, or stratified ones for a y of only 0 and 1.
    rule : {"min", "1se"}
        Take the best alpha, or the largest within a standard error of it.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The chosen value.
    alphas_ : ndarray of shape (count,)
        The values that were tried, decreasing.
    l1_ratios_ : ndarray of shape (ratios,)
        The ratios that were tried.
    deviance_path_ : ndarray of shape (count, folds), or (ratios, count, folds)
        The held-out mean deviances; NaN where one ratio's grid did not grow as far as another's.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 3))
    >>> y = rng.poisson(np.exp(X[:, 0]))
    >>> fr.GLMCV("poisson", l1_ratio=1, rule="1se").fit(X, y).coef_.round(1)
    array([0.9, 0. , 0. ])
    """

    family: str
    link: str | None
    power: float | None
    theta: float | None
    alphas: Any
    cv: Any
    rule: str
    theta_ = property(_theta_of)
    _family = property(_family_of)
    _unpenalised = "GLM, whose alpha is 0"

    def __init__(
        self,
        family: FamilyName = "gaussian",
        *,
        link: LinkName | None = None,
        power: float | None = None,
        theta: float | None = None,
        alphas: Strengths | None = None,
        l1_ratio: float | Sequence[float] = 0.0,
        cv: CV | None = None,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        tol: float = 1e-4,
        max_iter: int = 1000,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Matrix,
        y: Target | None = None,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: LabelsLike | None = None,
    ) -> Self:
        """Choose the penalty, then fit all rows."""
        return self._fit_to(Arguments(X, y, sample_weight, offset, groups=groups))

    def _first_pass_folds(self) -> int:
        fold_count(self.cv)
        return 0

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        self._check(data)
        data.require_finite()
        likelihood = self._likelihood(_kind_of(self), 1.0, 0.0)
        family = self._family
        stratified = family.models_probability and data.in_memory
        stratified = stratified and bool(np.isin(data.y.column(0), (0, 1)).all())
        return data, TunedGLM(
            fit_intercept=self._has_intercept,
            responses=likelihood.responses,
            folding=read_folding(self.cv, data, given, stratified),
            rule=self.rule,
            likelihood=likelihood,
            alphas=self.alphas,
            l1_ratios=np.array(self.l1_ratio, np.float64, ndmin=1),
            scorer=Deviance(family),
        )
