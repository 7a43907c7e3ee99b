"""What a family must say, and what follows from that."""

import functools
import hashlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._kernels.jit import source_digest
from .._kernels.losses import compile_family, respond_to_rows
from .._kernels.pack import LINE
from .._kernels.simd import Pointer, Value, select
from .._typing import Array
from .links import Link

Derivatives = tuple[Value, Value, Value]

_BY_NAME: dict[str, type[Family]] = {}


@functools.cache
def _code(kind: type[Family], numbers: tuple[str, ...], texts: tuple[tuple[str, str], ...]) -> Any:
    """Cached on disk under a hash of this folder and of the file that defines the family."""

    def make(*values: Value) -> Family:
        return kind(**dict(zip(numbers, values, strict=True)), **dict(texts))

    module: Any = sys.modules[kind.__module__]
    sources = source_digest(__package__).encode() + module.__loader__.get_data(module.__file__)
    name = "_".join(
        [kind.__name__, *dict(texts).values(), hashlib.sha256(sources).hexdigest()[:16]]
    )
    return compile_family(make, len(numbers), name)


@dataclass(frozen=True)
class Family:
    """A loss for each row, as a function of its scores. Any fields are numbers or names.

    `derivatives` and `respond` are traced, on a copy whose numbers are `Value`s. So a family is
    compiled once, whatever those are.
    """

    name: ClassVar[str]  # in stored models
    classifies: ClassVar[bool] = False  # y numbers a class
    models_probability: ClassVar[bool] = False  # the loss is half the deviance, where y is 0 or 1
    scores_each_class: ClassVar[bool] = False
    is_quadratic: ClassVar[bool] = False
    is_twice_differentiable: ClassVar[bool] = True
    may_separate: ClassVar[bool] = True  # whether fits must look out for scores without bound
    # Over the slope. A confidently wrong row has no curvature, and would ask for a leap.
    least_curvature: ClassVar[float] = 1e-3

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _BY_NAME[cls.name] = cls

    @staticmethod
    def named(name: str, **parameters: Any) -> Family:
        return _BY_NAME[name](**parameters)

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(vars(self))

    @property
    def compiled(self) -> Array:
        """As kernels take it: the address of its code, then the bits of its numbers."""
        numbers = {name: x for name, x in vars(self).items() if not isinstance(x, str)}
        texts = tuple((name, x) for name, x in vars(self).items() if isinstance(x, str))
        words = np.array([0.0, *numbers.values()]).view(np.int64)
        words[0] = _code(type(self), tuple(numbers), texts).address  # type: ignore[arg-type]
        return words

    @property
    def link(self) -> Link:
        raise NotImplementedError

    @property
    def is_bounded(self) -> bool:
        """Whether some scores give means that y cannot have, where the loss is infinite."""
        return False

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """The loss, its derivative by the score, and a curvature that is not negative."""
        raise NotImplementedError

    def respond(
        self, scores: Pointer, stride: Value, m: Value, y: Value, weight: Value, spare: Pointer
    ) -> tuple[Value, Value]:
        """Replace one vector of rows' `scores` by weighted slopes; return loss and curvature.

        A family with several scores has m runs of them, `stride` apart, and as many `spare` ones.
        """
        loss, slope, curvature = self.derivatives(scores.load(), y)
        scores[0] = select(weight > 0.0, weight * slope, 0.0)
        return loss, curvature

    def at(self, scores: Array, y: Array, weights: Array | float) -> tuple[float, Array, Array]:
        """For one score: the summed loss, and each row's slope and curvature, all weighted."""
        n = len(y)
        runs = np.empty((4, 1, n + LINE))
        runs[:, :, n:] = 0.0
        runs[0, 0, :n], runs[1, 0, :n], runs[2, 0, :n] = scores, y, weights
        loss, _ = respond_to_rows(self.compiled, runs[0], 0, n, runs[1, 0], runs[2, 0], runs[3])
        return loss, runs[0, 0, :n], runs[3, 0, :n]

    def response_sums(self, y: Array, weights: Array | None, m: int) -> Array:
        """The weighted sums of what the m means estimate."""
        return np.array([(y if weights is None else y * weights).sum()])

    def admits(self, means: Array) -> Array:
        """Whether finite scores give these weighted means of y."""
        return (means > 0) & (means < 1 - 1e-14) if self.classifies else np.isfinite(means)

    def is_at_edge(self, y: Array) -> Array | bool:
        """Whether no finite score fits a row perfectly."""
        return True

    def starting_offset(self, mean: Array, least: Any, most: Any) -> Array | float:
        """The offset at which a fit's first intercept gives the mean of y."""
        return mean

    def misfit(self, scores: Array, y: Array) -> Array:
        """How far each row's scores lie on the wrong side of its y, unless they have its units."""
        return np.zeros(len(y))

    def score_unit(self, spread: Callable[[], float]) -> float:
        """A change that matters in scores which have the units of y, given its `spread`."""
        return spread()

    def in_units(self, unit: float) -> tuple[Family, float]:
        """For y and such scores over `unit`: the family, and the factor that its loss lacks."""
        raise NotImplementedError

    # Inference needs the rest.

    @property
    def has_dispersion(self) -> bool:
        """Whether the spread of y is estimated."""
        return False

    @property
    def is_plain(self) -> bool:
        """Whether classical errors come from the solver's own Hessian, as it is."""
        return not self.has_dispersion and self.with_expected_curvature() is self

    @property
    def ratio_name(self) -> str:
        """That of the exponential of a coefficient, if it means anything."""
        return self.link.ratio_name

    def describe(self, outcomes: list[Any] | None) -> str:
        """What one score stands for. `outcomes` are any labels of y."""
        return self.link.modelled

    def with_expected_curvature(self) -> Family:
        """With the Fisher information, at a dispersion of one, as its curvature."""
        return self

    def unit_deviance(self, y: Array, scores: Array) -> Array:
        """Twice the log-likelihood that each row falls short of a perfect fit by."""
        raise NotImplementedError

    def deviance(self, y: Array, scores: Array, weights: Array) -> float:
        """The weighted sum. One score may stand for all."""
        return float(np.einsum("i,i", weights, self.unit_deviance(y, scores)))

    def saturated_loglik(self, y: Array, weights: Array | float, dispersion: float) -> Array:
        """Each row's log-likelihood when its mean is its y. Weights are precisions."""
        return np.zeros(len(y))
