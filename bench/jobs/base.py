"""What a job is, and the data that it hands to every contender."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass
class Data:
    """One problem. It holds only arrays: a process that has built a polars frame cannot fork."""

    X: Any
    y: Any
    options: dict[str, Any] = field(default_factory=dict)  # settings that every contender gets
    frame: str | None = None  # the kind of frame in which contenders get X

    def framed(self):
        """The problem as the contenders get it."""
        if self.frame is None:
            return self
        X = as_kind(self.X, self.frame)
        for name, codes in self.options.get("categories", {}).items():
            import pandas as pd

            levels = [f"level{k:07}" for k in range(codes.max() + 1)]
            X[name] = pd.Categorical.from_codes(codes, levels)
        return replace(self, X=X)


@dataclass(frozen=True)
class Job:
    name: str
    title: str
    task: str  # the function that each peer's adapter must have to take part
    generate: Callable[..., Data]  # of a random generator, and whether to make a miniature
    target: float | None = None  # the ratio to the fastest peer that we aim for
    digits: float = 9.0  # a result counts only if it is this accurate
    tiny: bool = False  # BLAS's threads may not pay, so every peer's setting is also tried on one

    def problem(self, seed=0):
        return self.generate(np.random.default_rng(seed), False)

    def miniature(self, seed=0):
        """Like the problem in all but size: for warming up, and for trying out the adapters."""
        return self.generate(np.random.default_rng(seed), True)


def shrink(n, p, small):
    """A miniature's shape is tall or wide as the problem's is, since adapters go by that."""
    if not small:
        return n, p
    return (min(n, 2000), min(p, 12)) if n > p else (60, 200)


def as_kind(X, kind):
    if kind in ("C", "F"):
        return np.asarray(X, order=kind)
    if kind == "float32":
        return X.astype(np.float32)
    X, names = np.asfortranarray(X), [f"x{j}" for j in range(X.shape[1])]
    if kind == "pandas":
        import pandas as pd

        return pd.DataFrame(X, columns=names, copy=False)
    columns = dict(zip(names, X.T, strict=True))
    if kind == "polars":
        import polars as pl

        return pl.DataFrame(columns)
    import pyarrow as pa

    # In chunks, as a Parquet reader leaves it.
    return pa.Table.from_batches(pa.table(columns).to_batches(2**17))
