"""Which resamples a bootstrap takes, as a multiplier for each row.

Pairs multiply a row's weight by its count, and the wild method its residual by a sign. In the
residual method the multiplier is the residual drawn.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._data.labels import Labels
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

    def places(self) -> Array:
        """Each row's place in its unit, all of which have one size."""
        places = np.zeros(self.count, np.int32)
        if self.clusters is not None:
            order = np.argsort(self.clusters.codes, kind="stable")
            places[order] = np.arange(self.count) % (self.count // self.clusters.size)
        return places

    def pools(self, residuals: Array) -> tuple[Array, Array]:
        """The centred residuals as (target, unit, place), and each row's place."""
        centred, places = residuals - residuals.mean(axis=1, keepdims=True), self.places()
        if self.clusters is None:
            return centred[:, :, None], places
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
        (tiles, lanes), clusters, copies = keys.shape, self.clusters, self.copies
        out = aligned((tiles, min(self.count, kernels.SPAN), lanes))
        units = self.count if clusters is None else clusters.size
        mass = float(units if copies is None else copies.sum())
        left = np.full(keys.shape, mass)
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
            if pool is not None:
                kernels.draw_residuals(keys, own, pool[1][rows], pool[0], out)
            elif self.method == "wild":
                kernels.draw_signs(keys, own, _NO_COPIES if copies is None else copies[rows], out)
            elif clusters is not None:
                kernels.spread_counts(drawn, own, out)
            elif copies is not None:
                kernels.share_draws(keys, start, copies[rows], mass, left, out)
                mass -= copies[rows].sum()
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
