"""The arguments of a call that have a value for each row."""

from __future__ import annotations

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw


class Arguments(NamedTuple):
    """As the user gave them."""

    X: Any
    y: Any = None
    sample_weight: Any = None
    offset: Any = None
    clusters: Any = None
    groups: Any = None
    times: Any = None

    @property
    def present(self) -> dict[str, Any]:
        return {name: x for name, x in zip(self._fields, self, strict=True) if x is not None}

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
