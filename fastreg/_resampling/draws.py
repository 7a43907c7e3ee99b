"""Which resamples a bootstrap takes, as a multiplier for each row.

Pairs multiply a row's weight by its count, and the wild method its residual by a sign. In the
residual method the multiplier is the residual drawn. Across chunks, pairs are drawn by the method
"poisson", whose counts are independent of each other.
"""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.dataset import Dataset
from .._data.labels import plain_labels
from .._data.numbering import Labels
from .._data.table import spans
from .._kernels import draws as kernels
from .._machine import aligned
from .._typing import Array

_NO_COPIES = np.empty(0)


class Draws(NamedTuple):
    """A *unit* is what is drawn: a cluster, or else a row. Rows are those that have weight."""

    method: str
    keys: Array  # one for each resample, and some to spare
    count: int  # type: ignore[assignment]
    clusters: Labels | None
    copies: Array | None  # frequency weights, if rows are drawn
    units: Array | None = None  # for "poisson": a number for each row's unit that all chunks share

    @property
    def are_pairs(self) -> bool:
        return self.method in ("pairs", "poisson")

    def on(self, part: Dataset) -> Draws:
        """For one part of the rows. Across chunks, `copies` says only whether there are any."""
        if self.method != "poisson":
            return self
        kept = np.arange(part.count) if part.kept is None else part.kept
        units = part.start + kept
        if part.clusters is not None:
            (labels,) = part.clusters.numbered(part.kept)
            units = _hashes(part.clusters.keys(labels, [0], part.kept)[0])[labels.codes]
        copies = None if self.copies is None or part.weights is None else part.weights[kept]
        return self._replace(count=part.count, copies=copies, units=units)

    def places(self) -> Array:
        """Each row's place in its unit, all of which have one size."""
        places = np.zeros(self.count, np.int32)
        if self.clusters is not None:
            order = np.argsort(self.clusters.codes, kind="stable")
            places[order] = np.arange(self.count) % (self.count // self.clusters.size)
        return places

    def pools(self, residuals: Array) -> tuple[Array, Array]:
        """The centred residuals as (target, unit, place), and each row's place."""
        centred = residuals - residuals.mean(axis=1, keepdims=True)
        places = self.places()
        if self.clusters is None:
            return centred[:, :, None].copy(), places
        pools = np.empty((len(centred), self.clusters.size, self.count // self.clusters.size))
        pools[:, self.clusters.codes, places] = centred
        return pools, places

    def multipliers(
        self, keys: Array, pool: tuple[Array, Array] | None = None
    ) -> Iterator[tuple[int, int, Array]]:
        """(start, stop, multipliers) for spans of rows. Each array lasts until the next.

        `keys` has shape (tiles, lanes), and the multipliers (tiles, rows, lanes). The residual
        method needs one target's `pool`, with the places.
        """
        tiles, lanes = keys.shape
        clusters = self.clusters
        copies = self.copies
        out = aligned((tiles, min(self.count, kernels.SPAN), lanes))
        units = self.count if clusters is None else clusters.size
        remaining = float(units if copies is None else copies.sum())
        left = np.full(keys.shape, remaining)
        counts = np.empty((tiles, min(units, kernels.SPAN), lanes), np.uint8)
        if self.method == "pairs" and clusters is not None:
            drawn = np.empty((tiles, units, lanes), np.uint8)
            for start, stop in spans(units, kernels.SPAN):
                kernels.count_draws(keys, start, stop - start, units, left, counts)
                drawn[:, start:stop] = counts[:, : stop - start]

        for start, stop in spans(self.count, kernels.SPAN):
            rows = slice(start, stop)
            own = (
                np.arange(start, stop, dtype=np.int32) if clusters is None else clusters.codes[rows]
            )
            if self.units is not None:
                shares = _NO_COPIES if copies is None else copies[rows]
                kernels.draw_poisson(keys, self.units[rows], shares, out)
            elif pool is not None:
                kernels.draw_residuals(keys, own, pool[1][rows], pool[0], out)
            elif self.method == "wild":
                kernels.draw_signs(keys, own, _NO_COPIES if copies is None else copies[rows], out)
            elif clusters is not None:
                kernels.spread_counts(drawn, own, out)
            elif copies is not None:
                kernels.share_draws(keys, start, copies[rows], remaining, left, out)
                remaining -= copies[rows].sum()
            else:
                kernels.count_draws(keys, start, stop - start, units, left, counts)
                kernels.spread_counts(counts, own - start, out)
            yield start, stop, out

    def single(self, resample: int, pool: tuple[Array, Array] | None = None) -> Array:
        """One resample's multipliers."""
        result = np.empty(self.count)
        for start, stop, out in self.multipliers(self.keys[resample].reshape(1, 1), pool):
            result[start:stop] = out[0, : stop - start, 0]
        return result


def _hashes(labels: Array) -> Array:
    """The same for a label in any process, and whichever dtype a chunk gives it."""
    texts = (repr(label).encode() for label in plain_labels(labels))
    return np.frombuffer(b"".join(hashlib.sha256(text).digest()[:8] for text in texts), np.int64)
