"""The combinations of levels that a fit's rows had, and their weights."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._typing import Array
from .coded import level_totals
from .columns import Columns
from .numbering import Labels, numbered


class Cells(NamedTuple):
    """For a set of categories that interactions tie together; mostly just one."""

    names: list[str]
    codes: Array  # (categories, cells)
    weights: Array  # (fits, cells)


def interactions(columns: Columns) -> list[tuple[str, ...]]:
    """The categories of each term that has several."""
    names = (sorted(x.expression for x in term if x.levels) for term in columns.terms or [])
    return list(dict.fromkeys(tuple(own) for own in names if len(own) > 1))


def _tied(columns: Columns) -> list[list[str]]:
    sets = {name: {name} for name in columns.categories}
    for names in interactions(columns):
        union = set().union(*(sets[name] for name in names))
        sets |= dict.fromkeys(union, union)
    return [list(names) for names in dict.fromkeys(tuple(sorted(x)) for x in sets.values())]


def distinct(codes: Sequence[Array]) -> Labels:
    """A number for each combination of some codes."""
    return functools.reduce(Labels.crossed, map(numbered, codes))


def row_cells(columns: Columns, codes: dict[str, Array]) -> list[tuple[list[str], Array, Array]]:
    """For each set of tied categories: its names, its cells' codes, and each row's cell."""
    found = []
    for names in _tied(columns):
        own = [codes[name] for name in names]
        if len(own) == 1:
            size = len(columns.categories[names[0]].levels or [])
            found.append((names, np.arange(size, dtype=np.int32)[None], own[0]))
        else:
            labels = distinct(own)
            firsts = labels.firsts()
            found.append((names, np.array([x[firsts] for x in own], np.int32), labels.codes))
    return found


def tally(
    columns: Columns, codes: dict[str, Array], weights: Array | None, threads: int
) -> list[Cells]:
    """From each category's `codes`, for the rows of one fit."""
    return [
        occupied(Cells(names, own, level_totals(cells, own.shape[1], weights, threads)[:1]))
        for names, own, cells in row_cells(columns, codes)
    ]


def occupied(cells: Cells) -> Cells:
    kept = cells.weights.any(axis=0) & (cells.codes >= 0).all(axis=0)
    return Cells(cells.names, cells.codes[:, kept], cells.weights[:, kept])


def have_all_levels(tallies: list[Cells], columns: Columns) -> bool:
    return all(
        np.bincount(codes, minlength=len(columns.categories[name].levels or [])).all()
        for cells in tallies
        for name, codes in zip(cells.names, cells.codes, strict=True)
    )


def moved(tallies: list[Cells] | None, old: Columns, new: Columns) -> list[Cells] | None:
    """With the codes of `new`, which has all the levels of `old`."""
    if tallies is None or old is new:
        return tallies

    def codes(name: str, own: Array) -> Array:
        return new.encoded.places_of(name, old.encoded.categories[name].levels or [])[own]

    return [
        x._replace(codes=np.array(list(map(codes, x.names, x.codes, strict=True)))) for x in tallies
    ]


def pooled(ours: list[Cells] | None, theirs: list[Cells] | None) -> list[Cells] | None:
    """Of two sets of rows with the same codes. Earlier releases stored none."""
    if ours is None or theirs is None:
        return None
    others = {tuple(cells.names): cells for cells in theirs}
    return list(itertools.starmap(_added, ((x, others[tuple(x.names)]) for x in ours)))


def _added(a: Cells, b: Cells) -> Cells:
    if np.array_equal(a.codes, b.codes):
        return a._replace(weights=a.weights + b.weights)
    codes = np.hstack([a.codes, b.codes])
    labels = distinct(list(codes))
    weights = np.bincount(labels.codes, np.append(a.weights, b.weights))
    return Cells(a.names, codes[:, labels.firsts()], weights[None])
