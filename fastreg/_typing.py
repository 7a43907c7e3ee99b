"""Names for the types that every layer uses."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

Array = np.ndarray[Any, np.dtype[Any]]

type Merge[Result] = Callable[[Result, Result], Result]


class FrameLike(Protocol):
    """A data frame of pandas, polars, Arrow or Dask."""

    @property
    def columns(self) -> Any: ...


class SparseLike(Protocol):
    """A sparse matrix or array of SciPy."""

    def tocsr(self) -> Any: ...


class Scannable(Protocol):
    """A pyarrow Dataset."""

    def to_batches(self) -> Any: ...


class Splitter(Protocol):
    """Such as scikit-learn's `KFold`."""

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterable[Any]: ...


# What public functions take.
type Records = Mapping[str, Any] | Sequence[Mapping[str, Any]]
type Matrix = ArrayLike | FrameLike | SparseLike | Records
type LabelsLike = ArrayLike | FrameLike | Sequence[Hashable]
type Target = Matrix | LabelsLike
type Problems = ArrayLike | Sequence[Matrix]
type Names = str | Sequence[str]
type Strengths = int | Sequence[float] | Array
type CV = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
type Seed = int | np.random.Generator | np.random.RandomState
type ClassWeight = Mapping[Any, float] | Literal["balanced"]
type Span = float | str | timedelta | np.timedelta64
type Chunks = Iterable[Any] | Callable[[], Iterable[Any]] | FrameLike | Scannable
