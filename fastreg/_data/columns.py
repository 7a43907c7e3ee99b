"""What a model remembers of an argument's columns."""

import itertools
import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._machine import require_memory
from .._typing import Array


class Factor(NamedTuple):
    """A column's name, or code from a formula. A *term* is a product of factors."""

    expression: str
    is_code: bool
    levels: list[Any] | None = None  # if it is categorical
    ignored: list[Any] | None = None  # levels that only rows without weight had
    full: bool = False  # whether the first level has a dummy too
    coding: Array | None = None  # a row for each level, in place of dummies
    labels: list[str] | None = None  # of the coding's columns, or the suffixes of a transform's
    temporal: str = ""  # "dates" or "durations"; formats 1 and 2 knew only "dates or durations"
    text: bool = False  # whether it is plain text, which nobody declared to be categories
    # Only while it is open; see `terms`.
    order: list[Any] | None = None  # of all declared levels
    contrasts: Any = None  # one of formulaic's

    @property
    def first_dummy(self) -> int:
        """A lone level keeps its dummy, which is then reported as aliased."""
        return int(not self.full and len(self.levels or []) > 1)

    @property
    def width(self) -> int:
        has_dummies = self.levels is not None and self.coding is None
        return max(
            len(self.levels or []) - self.first_dummy if has_dummies else len(self.labels or []), 1
        )

    def names(self) -> list[str]:
        name = self.expression
        if self.levels is None:
            return [name + suffix for suffix in self.labels or [""]]
        shown = self.levels[self.first_dummy :] if self.coding is None else self.labels
        return [f"{name}[{label}]" for label in shown or []] or [name]


Terms = list[list[Factor]]


def term_width(term: list[Factor]) -> int:
    return math.prod(factor.width for factor in term)


def term_name(term: list[Factor]) -> str:
    return ":".join(factor.expression for factor in term)


class PlainTerm(NamedTuple):
    """A column of numbers, or one of categories that has plain dummies."""

    name: str
    start: int
    first_dummy: int
    places: dict[Any, int] | None  # of its levels


@dataclass
class Learnt:
    """What a fit took from the whole columns in one factor's code, by the keys of its nodes."""

    summaries: dict[str, Any] = field(default_factory=dict)  # such as a mean, or quantiles
    transforms: dict[str, dict[str, Any]] = field(default_factory=dict)  # such as a spline's knots
    types: dict[str, list[Any]] = field(default_factory=dict)  # each column's, with zone or levels
    digest: str = ""  # of the columns, if the code may look at other rows
    left_out: Array | None = None  # the rows that did not count, if that changed the others' values
    logical_sums: bool = False  # in formats 1 and 2, + and - on booleans without gaps were logic


class Expansion(NamedTuple):
    """Monomials of (value - centre) * scale."""

    degree: int
    interaction_only: bool
    centre: Array
    scale: Array
    varies: Array


@dataclass(frozen=True, eq=False)
class Columns:
    """What an argument's columns were: later input is matched against this."""

    width: int
    names: list[str] | None = None  # see `all_names`
    numbered: bool = False  # the names came from labels that are not strings
    flat: bool = False  # the argument had one dimension
    # If these columns were made from others: by `terms`, or else by an `expansion`.
    source: Columns | None = None
    terms: Terms | None = None
    state: dict[str, Learnt] | None = None  # for each piece of code in the formula
    expansion: Expansion | None = None
    formula: str | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Dask's tasks take along nothing that was worked out."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def given(self) -> Columns:
        """The columns as the user passed them."""
        return self if self.source is None else self.source.given

    @property
    def encoded(self) -> Columns:
        """The columns before any expansion into powers."""
        return self if self.expansion is None or self.source is None else self.source

    @cached_property
    def all_names(self) -> list[str] | None:
        """Those of terms are made only when asked for. The first factor varies fastest."""
        if self.terms is None:
            return self.names
        require_memory(200 * self.width, "Naming the terms")
        by_factor = ([factor.names() for factor in term[::-1]] for term in self.terms)
        return [":".join(names[::-1]) for own in by_factor for names in itertools.product(*own)]

    @cached_property
    def starts(self) -> list[int]:
        """Each term's first column, and then the width."""
        return list(itertools.accumulate(map(term_width, self.terms or []), initial=0))

    @cached_property
    def categories(self) -> dict[str, Factor]:
        factors = itertools.chain(*self.terms or [])
        return {factor.expression: factor for factor in factors if factor.levels is not None}

    @cached_property
    def _places(self) -> dict[str, dict[Any, int]]:
        return {
            name: dict(zip(factor.levels or [], itertools.count()))
            for name, factor in self.categories.items()
        }

    def places_of(self, name: str, levels: list[Any], default: int = -1) -> Array:
        """Where some levels stand among those of a category."""
        if levels == self.categories[name].levels:
            return np.arange(len(levels), dtype=np.int32)
        places = map(self._places[name].get, levels, itertools.repeat(default))
        return np.fromiter(places, np.int32, len(levels))

    @cached_property
    def plain_terms(self) -> list[PlainTerm]:
        """All terms, if all are plain."""
        terms = self.terms or []
        if self.state or any(len(term) > 1 or term[0].temporal for term in terms):
            return []
        return [
            PlainTerm(x.expression, start, x.first_dummy, self._places.get(x.expression))
            for (x,), start in zip(terms, self.starts, strict=False)
        ]

    @property
    def has_learnt_code(self) -> bool:
        """Whether other rows might have given other values to a formula's code."""
        return any(x.summaries or x.transforms or x.digest for x in (self.state or {}).values())

    @property
    def is_positional(self) -> bool:
        """Whether the labels are only 0, 1, 2 and so on, which pandas gives to any array."""
        return self.numbered and self.names == list(map(str, range(self.width)))

    def label(self, column: int) -> str:
        if (names := self.all_names) is None:
            return str(column)
        return names[column] if self.numbered else repr(names[column])

    def positions_in(self, other: Columns, argument: str, owner: str) -> list[int] | None:
        """Where these columns stand among `other`, or None to take them as they come."""
        if self.names is not None and other.names is not None and self.names != other.names:
            places = {name: position for position, name in enumerate(other.names)}
            absent = [name for name in self.names if name not in places]
            if not absent:
                return [places[name] for name in self.names]
            if not (self.is_positional or other.is_positional):
                raise ValueError(
                    f"{argument} lacks the columns {listing(list(map(repr, absent)))}, "
                    f"which {owner} was fitted on. Add or rename them."
                )
        if self.width != other.width:
            noun = "features" if argument == "X" else "columns"
            raise ValueError(
                f"{argument} has {other.width} {noun}, but {owner} is expecting "
                f"{self.width} {noun} as input."
            )
        return None


def terms_of(columns: Columns) -> Terms:
    """Columns that were not made from others are each a term."""
    if columns.terms is not None:
        return columns.terms
    return [[Factor(name, False)] for name in columns.names or map(str, range(columns.width))]


def listing(labels: list[str], limit: int = 10) -> str:
    rest = f" and {len(labels) - limit:,} more" if len(labels) > limit else ""
    return ", ".join(labels[:limit]) + rest
