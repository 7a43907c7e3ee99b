"""Names for the types that every layer uses."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

Array = np.ndarray[Any, np.dtype[Any]]

Result = TypeVar("Result")
Merge = Callable[[Result, Result], Result]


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
Records: TypeAlias = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Matrix: TypeAlias = ArrayLike | FrameLike | SparseLike | Records
LabelsLike: TypeAlias = ArrayLike | FrameLike | Sequence[Hashable]
Target: TypeAlias = Matrix | LabelsLike
Problems: TypeAlias = ArrayLike | Sequence[Matrix]
Names: TypeAlias = str | Sequence[str]
Strengths: TypeAlias = int | Sequence[float] | Array
CV: TypeAlias = int | Splitter | Iterable[tuple[ArrayLike, ArrayLike]]
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState
ClassWeight: TypeAlias = Mapping[Any, float] | Literal["balanced"]
Span: TypeAlias = float | str | timedelta | np.timedelta64
Chunks: TypeAlias = Iterable[Any] | Callable[[], Iterable[Any]] | FrameLike | Scannable
