"""What a model remembers of an argument's columns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
    names: list[str] | None = None
    numbered: bool = False  # the names came from labels that are not strings
    flat: bool = False  # the argument had one dimension
    # If these columns were made from others: by `terms`, or else by an `expansion`.
    source: Columns | None = None
    terms: list[list[Factor]] | None = None
    state: dict[str, Learnt] | None = None  # for each piece of code in the formula
    expansion: Expansion | None = None
    formula: str | None = None

    @property
    def given(self) -> Columns:
        """The columns as the user passed them."""
        return self if self.source is None else self.source.given

    @property
    def encoded(self) -> Columns:
        """The columns before any expansion into powers."""
        return self if self.expansion is None or self.source is None else self.source

    @property
    def learns(self) -> bool:
        """Whether other rows might have given other levels, or other values to a term."""
        levelled = any(factor.levels for term in self.terms or [] for factor in term)
        return levelled or any(
            x.summaries or x.transforms or x.digest for x in (self.state or {}).values()
        )

    @property
    def is_positional(self) -> bool:
        """Whether the labels are only 0, 1, 2 and so on, which pandas gives to any array."""
        return self.numbered and self.names == list(map(str, range(self.width)))

    def label(self, column: int) -> str:
        if self.names is None:
            return str(column)
        return self.names[column] if self.numbered else repr(self.names[column])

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


def listing(labels: list[str], limit: int = 10) -> str:
    rest = f" and {len(labels) - limit:,} more" if len(labels) > limit else ""
    return ", ".join(labels[:limit]) + rest
