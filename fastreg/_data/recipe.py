"""How a model wants its rows read."""

import enum
from typing import Any, NamedTuple

from .._typing import Array
from .cells import Cells
from .columns import Terms


class Reach(enum.Enum):
    """The rows that a term may look at, besides what it has learnt."""

    ALL = "all rows"  # in a fit on a whole frame
    PAST = "earlier rows"  # in windows
    NEIGHBOURS = "nearby rows"  # at predict: the term is a gap wherever those rows are absent
    OWN = "its own row"  # in chunks


class Refusal(ValueError):
    """A term would give other values here than in one fit on all rows."""


class Recipe(NamedTuple):
    owner: str = ""  # who reads, for messages
    missing: str = "raise"
    threads: int = 1
    formula: str | None = None
    intercept: bool = True
    takes_offset: bool = False
    classifies: bool = False  # whether y holds labels
    takes_labels: bool = False  # whether it may, if it holds no numbers
    class_weight: Any = None
    whole_y: bool = True  # or else a missing target drops no row, and each is taken on its own
    is_open: bool = False  # whether other chunks may bring more levels; see `terms`
    all_levels: bool = False  # whether each keeps its dummy, unless there are contrasts
    extends: bool = False  # whether levels that an earlier fit lacks get columns
    keeps_base: bool = False  # and the first level stays the first
    terms: Terms | None = None  # in place of a formula's, or of all columns
    reserved: tuple[str, ...] = ()  # the columns of X that have another role
    reach: Reach | None = None  # by default ALL for a fit, and NEIGHBOURS after it
    groups: Array | None = None  # each row's group, or -1: no term looks beyond it
    counted: Array | None = None  # which rows may be learnt from, if not all
    # For new rows only.
    unseen: str | None = None
    cells: list[Cells] | None = None  # of the fit
    fits: Array | None = None  # each row's, if there are many

    @property
    def may_learn(self) -> bool:
        """Chunks would each learn something else, and windows would learn from later rows."""
        return not self.is_open and self.reach is not Reach.PAST
