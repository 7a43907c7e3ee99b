"""The generalised linear models that have scikit-learn's names and its default penalty."""

from typing import Literal

from .._docstrings import documented
from .._families import ExponentialFamily, Gamma, Poisson, tweedie
from .._records import public
from .generalised import GeneralisedModel
from .parameters import CovType, Missing, UnseenLevels, WeightType


@documented()
@public
class PoissonRegressor(GeneralisedModel):
    """A model for counts and rates, with the log link.

    It minimises half the weighted mean deviance plus the penalty of `ElasticNet`.

    Parameters
    ----------
    alpha : float
        The strength of the penalty. `summary` gives errors if it is 0.
    tol : float
        The last step changes the vector of all rows' scores by at most about this length.
    max_iter : int
        The most Newton steps.

    Attributes
    ----------
    n_iter_ : int
        The Newton steps.

    Examples
    --------
    >>> import fastreg as fr
    >>> model = fr.PoissonRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.summary().ratio.round(2)
    array([2., 3.])
    """

    _family = Poisson()


@documented(like=PoissonRegressor)
@public
class GammaRegressor(GeneralisedModel):
    """A model for amounts whose spread grows with their mean, with the log link.

    It minimises half the weighted mean deviance plus the penalty of `ElasticNet`.

    Examples
    --------
    >>> import fastreg as fr
    >>> model = fr.GammaRegressor(alpha=0).fit([[0], [0], [1], [1]], [1, 3, 5, 7])
    >>> model.predict([[1]]).round(2)
    array([6.])
    """

    _family = Gamma()


@documented(like=PoissonRegressor)
@public
class TweedieRegressor(GeneralisedModel):
    """A model whose variance is proportional to a power of its mean.

    It minimises half the weighted mean deviance plus the penalty of `ElasticNet`.

    Parameters
    ----------
    power : float
        0 is Gaussian, 1 Poisson, 2 gamma and 3 inverse Gaussian. From 1 to 2, y may be zero.
    link : {"auto", "identity", "log"}
        "auto" is the identity for a power up to 0, and otherwise the log.

    Examples
    --------
    >>> import fastreg as fr
    >>> model = fr.TweedieRegressor(power=1.5, alpha=0).fit([[0], [0], [1], [1]], [0, 4, 5, 7])
    >>> model.predict([[0], [1]]).round(2)
    array([2., 6.])
    """

    power: float
    link: str

    def __init__(
        self,
        *,
        power: float = 0.0,
        link: Literal["auto", "identity", "log"] = "auto",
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
        usual = "identity" if self.power <= 0 else "log"
        return tweedie(float(self.power), usual if self.link == "auto" else self.link)
