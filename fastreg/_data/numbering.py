"""Whole numbers as labels, which are numbered from zero."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._kernels.clusters import ADD, FINISH, LOOK_UP, find_firsts, mark_keys, number_keys, translate
from .._machine import by_pieces
from .._typing import Array
from .table import frozen

_FEW_LABELS = 2**12
MANY_ROWS = 2**17


class Labels(NamedTuple):
    codes: Array  # int32
    size: int  # distinct labels

    def firsts(self) -> Array:
        """A row that has each label."""
        find_firsts(self.codes, rows := np.empty(self.size, np.int64))
        return rows

    def crossed(self, other: Labels) -> Labels:
        """One label for each pair that occurs."""
        keys = self.codes.astype(np.int64)
        keys *= other.size
        keys += other.codes
        return numbered(keys)


def _frozen(keys: Array) -> Array:
    return frozen(np.require(keys, np.int64, ["C", "A"]))


def distinct_values(
    keys: Array,
    threads: int,
    values: Callable[[Array], Array],
    sorter: Callable[[Array], Array] | None,
) -> tuple[Array, Array]:
    """The distinct `values`, which come from rows, and each row's place among them.

    They are in any order, unless a `sorter` gives the one that sorts them.
    """
    n = len(keys)
    keys = _frozen(keys)
    ranges = (
        by_pieces(lambda own: (keys[own].min(), keys[own].max()), n, threads) if n else [(0, 0)]
    )
    least = int(np.min(ranges))
    if (span := int(np.max(ranges)) - least + 1) <= 2 * n:
        marks = np.zeros(span, np.int64)
        by_pieces(lambda own: mark_keys(keys[own], least, own.start, marks), n, threads)
        present = np.flatnonzero(marks)
        found = values(marks[present] - 1)
    else:
        labels = numbered(keys, threads)
        found = values(labels.firsts())
        if sorter is None:
            return found, labels.codes
        keys, least, span, present = _frozen(labels.codes), 0, labels.size, np.arange(labels.size)
    order = np.arange(len(found)) if sorter is None else sorter(found)
    table = np.empty(span, np.int32)
    table[present[order]] = np.arange(len(found))
    codes = np.empty(n, np.int32)
    by_pieces(lambda own: translate(keys[own], least, table, codes[own]), n, threads)
    return found[order], codes


def numbered(keys: Array, threads: int = 1) -> Labels:
    """Whole numbers as labels. Threads look up those that the first rows hold, often nearly all."""
    keys = _frozen(keys)
    codes = np.empty(len(keys), np.int32)
    first = len(keys) // 16 if threads > 2 and len(keys) > MANY_ROWS else len(keys)
    room = _FEW_LABELS

    def number(rows: slice, mode: int) -> int:
        return number_keys(keys[rows], slots, seen, size, mode, codes[rows])

    while True:  # a table that fits the labels stays in cache
        slots = np.zeros(1 << (2 * room - 1).bit_length(), np.int32)
        seen = np.empty(room, np.int64)
        size = 0
        size = number(slice(first), ADD)
        if size >= 0 and first < len(keys):
            by_pieces(functools.partial(number, mode=LOOK_UP), len(keys), threads)
            size = number(slice(first, None), FINISH)
        if size >= 0:
            return Labels(codes, size)
        room = min(8 * room, len(keys))
