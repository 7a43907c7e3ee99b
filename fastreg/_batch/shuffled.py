"""Groups whose rows lie in many partitions, for models that need the rows themselves."""

import functools
import itertools
import zlib
from typing import Any, NamedTuple

import numpy as np

from .._data.chunks.chunked import Piece
from .._data.dataset import Dataset
from .._data.groups import Grouping, grouped, read_groups
from .._data.labels import LabelColumns, concatenated, label_tuples
from .._data.numbering import Labels
from .._data.table import Table, with_roundoff
from .._typing import Array


class Parcel(NamedTuple):
    """The rows that one partition sends to another."""

    chunk: int
    values: Array  # [X, y, any offsets] in double-double, (2, columns, rows)
    rounding: Array
    weights: Array
    keys: list[Array]
    clusters: list[Array]  # the labels of the rows that have weight
    names: list[Any]  # of the keys


def parcels(part: Piece, width: int, missing: str, count: int) -> list[tuple[int, Parcel]]:
    """For so many destinations, each after its number. All rows of a group go to the same one."""
    n = part.X.n_rows
    groups, keys, names, _ = read_groups(part.chunk.given.groups, n, missing)
    hashes = [zlib.crc32(repr(key).encode()) % count for key in label_tuples(keys)]
    codes = groups.codes(n)
    destinations = np.array([*hashes, -1])[codes]
    weights = np.ones(n) if part.weights is None else part.weights
    parts = [*part.X.parts, *part.y.parts, *(part.offset.parts if part.offset else [])]
    table = Table(parts if part.count else [np.zeros((n, width), bool)], n).addressable()
    labels = part.clusters

    def parcel(rows: Array) -> Parcel:
        counted = rows[weights[rows] > 0]
        return Parcel(
            part.chunk.number,
            table.local(rows).read(0, len(rows), exact=True),
            table.rounding(),
            weights[rows],
            [key[codes[rows]] for key in keys],
            [labels.values(way, counted) for way in range(len(labels))] if labels else [],
            list(names),
        )

    return [(to, parcel(np.flatnonzero(destinations == to))) for to in sorted(set(hashes))]


def _joined(labels: list[list[Array]]) -> list[Array]:
    """Each column of the parcels' labels."""
    return [functools.reduce(concatenated, own) for own in zip(*labels, strict=True)]


def unpacked(found: list[Parcel], like: Dataset) -> tuple[Dataset, Grouping, list[Labels]]:
    """The rows in their first order, their groups, and the clusters of those that have weight."""
    found = sorted(found, key=lambda parcel: parcel.chunk)
    weights = np.concatenate([parcel.weights for parcel in found])
    values = np.dstack([parcel.values for parcel in found]).swapaxes(1, 2)
    rounding = np.max([parcel.rounding for parcel in found], axis=0).tolist()
    parts = list(
        map(with_roundoff, np.split(values, values.shape[2], axis=2), rounding, strict=True)
    )
    edges = np.cumsum([0, like.X.width, like.y.width, like.n_offsets])
    X, y, offset = (Table(parts[a:b], len(weights)) for a, b in itertools.pairwise(edges))
    data = Dataset(X, y, like.schema, None, 0, 1, offset=offset if offset.width else None)
    grouping = Grouping(*grouped(_joined([x.keys for x in found])), found[0].names)
    columns = _joined([x.clusters for x in found])
    clusters = [LabelColumns(own, "clusters").numbered(None)[0] for own in columns]
    return data.reweighted(weights), grouping, clusters
