"""What a family must say, and what follows from that."""

import functools
import hashlib
import sys
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from .._kernels.jit import source_digest
from .._kernels.losses import compile_family
from .._kernels.simd import Pointer, Value, select
from .._typing import Array
from .links import LOG, Link

Derivatives = tuple[Value, Value, Value]
_BY_NAME: dict[str, type[Family]] = {}


@dataclass(frozen=True)
class Family:
    """A loss for each row, as a function of its scores. Any fields are numbers: its parameters.

    `derivatives` and `respond` are traced, on a copy whose parameters are `Value`s. So a family is
    compiled once, whatever its parameters are.
    """

    name: ClassVar[str]  # in stored models
    link: ClassVar[Link]
    classifies: ClassVar[bool] = False  # y numbers a class, and the loss is half the deviance
    scores_each_class: ClassVar[bool] = False
    is_canonical: ClassVar[bool] = True  # the observed information is the expected one
    is_quadratic: ClassVar[bool] = False
    is_twice_differentiable: ClassVar[bool] = True
    has_dispersion: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _BY_NAME[cls.name] = cls

    @staticmethod
    def named(name: str, **parameters: float) -> Family:
        return _BY_NAME[name](**parameters)

    @property
    def parameters(self) -> dict[str, float]:
        return dict(vars(self))

    @property
    def compiled(self) -> Array:
        """As kernels take it: the address of its code, then the bits of its parameters."""
        words = np.array([0.0, *vars(self).values()]).view(np.int64)
        words[0] = self.code().address
        return words

    @classmethod
    @functools.cache
    def code(cls) -> Any:
        """Cached on disk under a hash of this folder and of the file that defines the family."""
        module: Any = sys.modules[cls.__module__]
        sources = source_digest(__package__).encode() + module.__loader__.get_data(module.__file__)
        name = f"{cls.__name__}_{hashlib.sha256(sources).hexdigest()[:16]}"
        return compile_family(cls, len(fields(cls)), name)

    def derivatives(self, score: Value, y: Value) -> Derivatives:
        """The loss, and its first and second derivatives by the score."""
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

    def response_sums(self, y: Array, weights: Array | None, m: int) -> Array:
        """The weighted sums of what the m means estimate."""
        return np.array([(y if weights is None else y * weights).sum()])

    def starting_offset(self, mean: Array, least: float, most: float) -> Array | float:
        """The offset at which a fit's first intercept gives the mean of y."""
        return mean

    def misfit(self, scores: Array, y: Array) -> Array:
        """How far each row's scores lie on the wrong side of its y, on the scale of the link."""
        return np.abs(scores[:, 0] - self.link.function(y))

    # Inference needs the rest, as far as the flags above call for it.

    def unit_deviance(self, y: Array, mean: Array) -> Array:
        """Twice the log-likelihood that each row falls short of a perfect fit by."""
        raise NotImplementedError

    def unit_deviance_of_scores(self, y: Array, scores: Array) -> Array:
        return self.unit_deviance(y, self.link.inverse(scores))

    def saturated_loglik(self, y: Array, dispersion: Array | float) -> Array:
        """Each row's log-likelihood when its mean is its y."""
        raise NotImplementedError

    def pearson_residuals(self, y: Array, mean: Array) -> Array:
        raise NotImplementedError

    def expected_curvature(self, scores: Array) -> Array | float:
        """The Fisher information of each score, at a dispersion of one."""
        raise NotImplementedError


@dataclass(frozen=True)
class PowerVariance(Family):
    """With the log link, and a variance that is proportional to a power of the mean."""

    link = LOG
    support: ClassVar[str]  # the values that y may have, for messages

    @property
    def variance_power(self) -> float:
        raise NotImplementedError

    def allows(self, y: Array) -> Array:
        """Whether each value lies in the support, which is an interval."""
        raise NotImplementedError

    def pearson_residuals(self, y: Array, mean: Array) -> Array:
        return (y - mean) / mean ** (self.variance_power / 2)

    def expected_curvature(self, scores: Array) -> Array | float:
        return self.link.inverse((2 - self.variance_power) * scores)
