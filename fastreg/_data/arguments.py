"""The arguments of a call that have a value for each row."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from .factors import position_of
from .frames import as_frame
from .records import framed

ROLES = ("X", "y", "sample_weight", "offset", "clusters", "groups", "times")


class Arguments(NamedTuple):
    """As the user gave them. Any but X may name columns of X, until it is `resolved`."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None
    clusters: Any = None
    groups: Any = None
    times: Any = None
    reserved: tuple[str, ...] = ()  # the columns that were named, which are not part of X
    offset_columns: Any = None  # the name or names of the offset, if it had any
    for_many: bool = False  # whether the rows are those of many fits

    @property
    def present(self) -> dict[str, Any]:
        return {name: x for name, x in zip(ROLES, self, strict=False) if x is not None}

    @property
    def named(self) -> dict[str, Any]:
        """Those that name columns. A list with a text for each row holds labels."""
        return {role: x for role, x in self.present.items() if role != "X" and self._is_name(x)}

    def _is_name(self, value: Any) -> bool:
        if not isinstance(value, list | tuple):
            return isinstance(value, str)
        if not (value and isinstance(value[0], str) and hasattr(self.X, "columns")):
            return False
        is_lazy = hasattr(self.X, "npartitions")
        return (is_lazy or len(value) != len(self.X)) and len(value) <= self.X.shape[1]

    def resolved(self) -> Arguments:
        """With X as a frame if it is a dict or the like, and with columns in place of names."""
        given = self if type(self.X) is np.ndarray else self._replace(X=framed(self.X))
        if not (named := given.named):
            return given
        found = as_frame(given.X, "X", with_index=True)
        if found is None or found[1]:
            role, names = named.popitem()
            raise TypeError(f"{role}={names!r} names a column, so X must be a data frame.")
        reserved = [str(name) for own in named.values() for name in listed(own)]
        return given._replace(
            **{role: picked(found[0], names) for role, names in named.items()},
            reserved=(*given.reserved, *reserved),
            offset_columns=named.get("offset", given.offset_columns),
        )

    def require_same_order(self) -> None:
        """Rows are paired by position, which would be wrong for pandas objects in another order."""
        pandas = nw.dependencies.get_pandas()
        kinds = () if pandas is None else (pandas.DataFrame, pandas.Series)
        indexed = [(name, x.index) for name, x in self.present.items() if isinstance(x, kinds)]
        for name, index in indexed[1:]:
            first, reference = indexed[0]
            if is_reordered(index, reference):
                raise ValueError(
                    f"{first} and {name} have the same index labels in a different order. Put "
                    f"them in the same order, or pass {name}.to_numpy() to pair by position."
                )


def is_reordered(index: Any, reference: Any) -> bool:
    if index.equals(reference) or not (index.isin(reference).all() and reference.isin(index).all()):
        return False
    return index.tolist() != reference.tolist()  # equal labels may differ in their type


def listed(names: Any) -> list[Any]:
    return [names] if np.isscalar(names) else list(names)


def picked(frame: Any, names: Any) -> Any:
    """From a narwhals frame: a native series for one name, or a frame for a list."""
    positions = {str(name): at for at, name in enumerate(frame.columns)}
    own = [position_of(str(name), positions) for name in listed(names)]
    if np.isscalar(names):
        return frame[:, own[0]].to_native()
    return (frame if own == list(positions.values()) else frame[:, own]).to_native()
