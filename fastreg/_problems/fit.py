"""What solving a problem gives, and all that an estimator keeps beside its schema."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._families import Family
from .._inference.covariance import Covariance, LeastSquaresCovariance
from .._inference.information import Information
from .._inference.likelihood import LikelihoodCovariance
from .._inference.sandwich import Sandwich
from .._solvers.dependence import Rank
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from .._typing import Array


class Memory(NamedTuple):
    """What a descent carries from one `partial_fit` to the next."""

    lead: Predictor  # the last iterate less the coefficients, which may be an average
    velocity: Predictor
    epochs: int
    steps: int


class Fit(NamedTuple):
    """Its fields are part of the stored format."""

    predictor: Predictor
    fit_intercept: bool
    shrunk: bool = False  # by a penalty on any target
    constrained: bool = False
    converged: bool = True
    separated: bool = False
    identified: Array | None = None  # for each term, if solving revealed it

    observations: int = 0
    dropped: int = 0  # rows
    frequencies: bool = False  # whether weights count copies of rows

    # Least squares
    sums: Sums | None = None  # the moments of the rows
    stand_in: Sums | None = None  # after a wide fit, those of columns that stand in for X
    rank: Rank | None = None
    raw: Predictor | None = None  # the same function of a polynomial's raw powers
    sandwich: Sandwich | None = None

    # Likelihoods
    family: Family | None = None
    coupling: str = "single"  # as in `Responses`
    information: Sequence[Information] = ()  # for each separate likelihood

    # Gradient descent
    memory: Sequence[Memory] = ()
    column_sums: Sums | None = None  # of the chunks that `partial_fit` has seen

    # An estimator publishes these, and keeps neither here.
    attributes: Mapping[str, Any] = {}
    warnings: tuple[Warning, ...] = ()

    def extended(self, warnings: tuple[Warning, ...], **attributes: Any) -> Fit:
        """With some earlier warnings, and more attributes."""
        return self._replace(
            warnings=warnings + self.warnings, attributes={**self.attributes, **attributes}
        )

    @property
    def has_covariance(self) -> bool:
        free = not (self.shrunk or self.constrained)
        return free and (self.sums is not None or bool(self.information))

    def covariances(self, contrasts: Array | None = None) -> list[Covariance]:
        """One for least squares, or one for each separate likelihood."""
        if self.sums is not None:
            return [
                LeastSquaresCovariance(
                    self.sums, self.fit_intercept, self.predictor, self.frequencies, self.sandwich
                )
            ]
        m = len(self.predictor.coef) // len(self.information)
        return [
            LikelihoodCovariance(
                own, self.fit_intercept, self.predictor.select(slice(k * m, k * m + m)), contrasts
            )
            for k, own in enumerate(self.information)
        ]
