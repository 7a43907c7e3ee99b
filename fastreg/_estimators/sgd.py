"""`SGDRegressor` and `SGDClassifier`."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._data.arguments import Arguments
from .._data.classes import renumbered
from .._data.dataset import Dataset, Schema
from .._docstrings import documented
from .._families import Family
from .._inference.arguments import check_choice
from .._problems.descent import GradientDescent, widened
from .._problems.fit import Fit
from .._problems.problem import Problem
from .._problems.responses import Responses
from .._records import public
from .._solvers.sgd.descent import Schedule
from .._solvers.sums import Sums
from .._typing import Array, ClassWeight, LabelsLike, Matrix, Seed, Target
from .base import LinearModel
from .classifier import LinearClassifier
from .parameters import Missing, UnseenLevels
from .regressor import LinearRegressor


class DescentModel(LinearModel):
    penalty: str | None
    alpha: float
    l1_ratio: float
    shuffle: bool
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int | None
    random_state: Any
    verbose: bool | None
    loss_curve_: Array
    _may_be_none = ("tol",)
    _resamples = False

    @property
    def _has_penalty(self) -> bool:
        return any(self._penalties())

    def _penalties(self) -> tuple[float, float]:
        """L1 and L2."""
        if np.ndim(self.alpha) or np.ndim(self.l1_ratio):
            raise ValueError("alpha and l1_ratio must each be one number.")
        ratio = {"l1": 1.0, "elasticnet": float(self.l1_ratio)}.get(self.penalty or "", 0.0)
        alpha = float(self.alpha) * (self.penalty is not None)
        return alpha * ratio, alpha * (1 - ratio)

    def _problem(self, responses: Responses, unit: float = 1.0) -> GradientDescent:
        l1, l2 = self._penalties()
        given = set(Schedule._fields) - {"patience", "alpha"}
        schedule = Schedule(**{name: getattr(self, name) for name in given})
        trusted = schedule.is_automatic and not self.early_stopping
        finishes = trusted and schedule.batch_size == "auto" and schedule.tol
        return GradientDescent(
            fit_intercept=self._has_intercept,
            responses=responses,
            l1=l1,
            l2=l2,
            unit=unit,
            schedule=schedule._replace(
                patience=self.n_iter_no_change or (1 if trusted else 5),
                alpha=(l1, l2) if finishes else None,
            ),
            shuffle=self.shuffle,
            validation_fraction=self.validation_fraction if self.early_stopping else None,
            random_state=self.random_state,
            verbose=self.verbose,
        )

    def _advance(self, data: Dataset, problem: GradientDescent) -> Self:
        if self.__sklearn_is_fitted__():
            last = self._fit._replace(predictor=self._current_predictor())
            fit = problem.advance(data, widened(last, self._schema.x, data.schema.x))
            losses = np.append(self.loss_curve_, fit.attributes["loss_curve_"])
            fit = fit.extended((), loss_curve_=losses)
        else:
            fit = problem.advance(data, None)
        return self._hold(data.schema, fit, data)

    def _begin_partial_fit(self) -> Schema | None:
        if self.early_stopping:
            raise ValueError(
                "early_stopping judges whole epochs, and partial_fit sees one chunk. Use fit or "
                "fit_stream, or set early_stopping=False."
            )
        if self.__sklearn_is_fitted__():  # the descent goes on from the intercept that it has
            self._require_unchanged(fit_intercept=(self._fit.fit_intercept, self._has_intercept))
        return super()._begin_partial_fit()

    def _repeats(self, clustered: bool) -> str | None:
        return "Gradient descent takes"

    def _why_no_errors(self) -> str:
        return (
            "Gradient descent gives approximate, and by default penalised, coefficients, so there "
            f"are no errors. For p-values use {self._unpenalised}; for intervals under a penalty, "
            "fastreg.bootstrap with it."
        )


def _heaviest_y(data: Dataset) -> float:
    row = 0 if data.weights is None else int(data.weights.argmax())
    return data.y.read(row, row + 1)[0, 0, 0]


@documented()
@public
class SGDRegressor(DescentModel, LinearRegressor):
    """Linear regression by mini-batch gradient descent.

    It minimises the mean of the weighted losses plus alpha times the penalty, as in scikit-learn.

    Parameters
    ----------
    loss : {"squared_error", "huber"}
        Huber's is squared for small errors, and linear beyond `epsilon`.
    epsilon : float
        The error beyond which Huber's loss is linear.
    penalty : {"l2", "l1", "elasticnet", None}
        "elasticnet" mixes the two by `l1_ratio`.
    alpha : float
        The strength of the penalty.
    batch_size : int, "auto" or None
        Rows in a step; None is all of them. "auto" starts small, and at the automatic rate grows
        whenever an epoch gains little.
    learning_rate : {"auto", "constant", "invscaling", "adaptive"}
        "auto" takes the rate from the data, averages within each epoch and undoes a bad epoch.
        "invscaling" is eta0 / epoch ** power_t. "adaptive", or "auto" with an `eta0`, halves the
        rate after an epoch that gains under `tol`.
    eta0 : float
        The first rate. By default it comes from the data.
    power_t : float
        The exponent of "invscaling".
    momentum : float
        The share of each step that carries over to the next.
    average : bool
        At a rate of your own, whether to return the mean of all iterates.
    rescale : bool
        Whether to step as if the columns were standardised. The objective does not change.
    shuffle : bool
        If False, one thread takes the rows in order.
    tol : float or None
        Stop when the later half of the epochs has lowered the loss by under this share of it.
    max_iter : int
        The most epochs.
    n_iter_no_change : int
        The fewest epochs to judge that by: 1 at the automatic rate, and otherwise 5.
    early_stopping : bool
        Whether to judge by a held-out `validation_fraction`, and keep the epoch best on it.
    validation_fraction : float
        The share of the rows that `early_stopping` holds out.

    Attributes
    ----------
    coef_ : ndarray of shape (columns,)
        A coefficient for each of `terms_`.
    intercept_ : ndarray of shape (1,)
        Zero if there is none.
    n_iter_ : int
        The epochs of the last call.
    loss_curve_ : ndarray
        The objective after each epoch.
    validation_curve_ : ndarray or None
        The held-out loss after each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> import fastreg as fr
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 3))
    >>> y = X @ [2, 0, -1] + rng.normal(size=200)
    >>> fr.SGDRegressor(random_state=0).fit(X, y).coef_.round(1)
    array([ 1.9, -0.1, -0.9])
    """

    loss: str
    epsilon: float
    _unpenalised = "LinearRegression"
    _takes_one_target = True

    def __init__(
        self,
        loss: Literal["squared_error", "huber"] = "squared_error",
        *,
        epsilon: float = 0.1,
        penalty: Literal["l2", "l1", "elasticnet"] | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        batch_size: int | Literal["auto"] | None = "auto",
        learning_rate: Literal["auto", "constant", "invscaling", "adaptive"] = "auto",
        eta0: float | None = None,
        power_t: float = 0.5,
        momentum: float = 0.0,
        average: bool = False,
        rescale: bool = True,
        shuffle: bool = True,
        tol: float | None = 1e-3,
        max_iter: int = 10_000,
        n_iter_no_change: int | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Seed | None = None,
        verbose: bool | None = None,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit y, of shape (rows,), on X."""
        return self._fit_to(Arguments(X, y, sample_weight))

    def partial_fit(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Take one epoch over these rows, going on from the last call."""
        like = self._begin_partial_fit()
        given = Arguments(X, y, sample_weight)
        data = self._read_more(given, like, keeps_base=True)
        if like and not data.count:
            return self
        data.require_rows()
        return self._advance(*self._pose(data, given))

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, GradientDescent]:
        check_choice(self.loss, "loss", "squared_error", "huber")
        return data, self._problem(Responses(Family.named(self.loss)), self._unit(data))

    def _hold(self, schema: Schema, fit: Fit, rows: Dataset | Sums) -> Self:
        self.intercept_ = np.atleast_1d(super()._hold(schema, fit, rows).intercept_)
        return self

    def _unit(self, data: Dataset) -> float:
        """The unit of y in which the family's loss is this model's."""
        if self.loss == "huber":
            return float(self.epsilon)
        exponent = int(np.frexp(data.first(_heaviest_y))[1])
        return 2.0 ** min(exponent, 1000) if abs(exponent) > 100 else 1.0


@documented(like=SGDRegressor)
@public
class SGDClassifier(LinearClassifier, DescentModel):
    """Logistic regression by mini-batch gradient descent, for two classes, many, or many labels.

    Its predictions are those of `LogisticRegression`.

    Parameters
    ----------
    loss : {"log_loss"}
        The only one.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels of the rows that count, or the column numbers of a multi-label y.
    coef_ : ndarray of shape (1, terms) for two classes, else (classes, terms)
        The coefficients of the scores.
    intercept_ : ndarray of shape (1,) or (classes,)
        Zero if there is none.

    Examples
    --------
    >>> import fastreg as fr
    >>> X = [[0], [1], [2], [3], [4], [5]]
    >>> y = ["no", "no", "yes", "no", "yes", "yes"]
    >>> fr.SGDClassifier(random_state=0).fit(X, y).predict([[0], [5]]).tolist()
    ['no', 'yes']
    """

    loss: str
    _unpenalised = "LogisticRegression(C=np.inf)"

    def __init__(
        self,
        loss: Literal["log_loss"] = "log_loss",
        *,
        class_weight: ClassWeight | None = None,
        multi_class: Literal["multinomial", "ovr"] = "multinomial",
        penalty: Literal["l2", "l1", "elasticnet"] | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        batch_size: int | Literal["auto"] | None = "auto",
        learning_rate: Literal["auto", "constant", "invscaling", "adaptive"] = "auto",
        eta0: float | None = None,
        power_t: float = 0.5,
        momentum: float = 0.0,
        average: bool = False,
        rescale: bool = True,
        shuffle: bool = True,
        tol: float | None = 1e-3,
        max_iter: int = 10_000,
        n_iter_no_change: int | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Seed | None = None,
        verbose: bool | None = None,
        formula: str | None = None,
        missing: Missing = "raise",
        unseen: UnseenLevels = "average",
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self, X: Matrix, y: Target | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit labels of any type, or a matrix of 0 and 1."""
        return self._fit_to(Arguments(X, y, sample_weight))

    def _pose(self, data: Dataset, given: Arguments) -> tuple[Dataset, Problem]:
        check_choice(self.loss, "loss", "log_loss")
        data, responses = self._responses(data)
        responses.require_both_values(data)
        return data, self._problem(responses)

    def partial_fit(
        self,
        X: Matrix,
        y: Target | None = None,
        classes: LabelsLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Take one epoch over these rows.

        Parameters
        ----------
        classes : labels
            All of them, which a first call with labels needs.
        """
        check_choice(self.loss, "loss", "log_loss")
        like = self._begin_partial_fit()
        fitted = like is not None
        data = self._read_more(Arguments(X, y, sample_weight), like, keeps_base=True)
        if fitted and not data.count:
            return self
        data.require_rows()
        if isinstance(self.class_weight, str):
            raise ValueError('A chunk cannot tell what class_weight="balanced" means. Pass a dict.')
        if data.classes is not None:
            if classes is None and not fitted:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            data = renumbered(data, self.classes_ if classes is None else np.unique(classes))  # type: ignore[arg-type]
        data, responses = self._responses(data)
        if fitted and (responses.coupling, responses.classes.tolist()) != (
            self._coupling,
            self.classes_.tolist(),
        ):
            raise ValueError(
                f"The classes {responses.classes.tolist()} or the form of y differ from those of "
                f"earlier calls, which had {self.classes_.tolist()}."
            )
        return self._advance(data, self._problem(responses))
