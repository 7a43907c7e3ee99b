"""The pickle format: public class names, arrays, plain values and a format number."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from .._batch.deficient import Deficient
from .._batch.timeline import Timeline
from .._data.cells import Cells
from .._data.columns import Columns, Expansion, Factor, Learnt
from .._data.dataset import Schema
from .._data.numbering import Labels
from .._families import Family
from .._inference.information import Information
from .._inference.outcomes import Outcomes
from .._inference.sandwich import Sandwich
from .._problems.fit import Fit, Memory
from .._resampling.draws import Draws
from .._solvers.dependence import Rank
from .._solvers.predict import Predictor
from .._solvers.sums import Sums
from . import labels
from .upgrades import upgraded

FORMAT = 5


# The private records, under names that belong to the format and outlive the classes.
_RECORDS: dict[str, Callable[..., Any]] = {
    "cells": Cells,
    "columns": Columns,
    "deficient": Deficient,
    "draws": Draws,
    "expansion": Expansion,
    "factor": Factor,
    "fit": Fit,
    "information": Information,
    "labels": Labels,
    "learnt": Learnt,
    "memory": Memory,
    "outcomes": Outcomes,
    "predictor": Predictor,
    "rank": Rank,
    "sandwich": Sandwich,
    "schema": Schema,
    "sums": Sums,
    "timeline": Timeline,
}
_NAMES = {record: name for name, record in _RECORDS.items()}
_BUILDERS = _RECORDS | labels.BUILDERS | {"family": Family.named}


def _flatten(value: Any) -> Any:
    if type(value) in (str, int):  # there may be a million levels
        return value
    if type(value) in (list, tuple):
        return type(value)(map(_flatten, value))
    if type(value) in _NAMES:
        names = getattr(value, "_fields", None) or [field.name for field in fields(value)]
        record = _NAMES[type(value)]
        members = {name: getattr(value, name) for name in names}
    elif isinstance(value, Family):
        record = "family"
        members = {"name": value.name, **value.parameters}
    elif (parts := labels.taken_apart(value)) is not None:
        record, members = parts
    else:
        return value
    return {"record": record} | {name: _flatten(member) for name, member in members.items()}


def _rebuild(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # joblib may hand back a read-only memory map
        return np.require(value, requirements=["C", "W", "E"])
    if type(value) in (list, tuple):
        return type(value)(map(_rebuild, value))
    # Formats 1 and 2 stored a user's dict as it was, and "record" may be one of their classes.
    if not (isinstance(value, dict) and isinstance(value.get("record"), str)):
        return value
    members = {name: _rebuild(member) for name, member in value.items()}
    return _BUILDERS[members.pop("record")](**members)


def _copy(self: Any) -> Any:
    result = object.__new__(type(self))
    vars(result).update(vars(self))
    return result


def _get_state(self: Any) -> dict[str, Any]:
    """A result is its declared fields, without anything that was worked out from them."""
    names = [field.name for field in fields(self)] if is_dataclass(self) else vars(self)
    return {"format": FORMAT} | {name: _flatten(vars(self)[name]) for name in names}


def _set_state(self: Any, state: dict[str, Any]) -> None:
    if state["format"] > FORMAT:
        raise ValueError(
            f"This {type(self).__name__} was stored in format {state['format']}, and this "
            f"release of fastreg reads up to format {FORMAT}. Upgrade fastreg."
        )
    members = {name: _rebuild(state[name]) for name in state if name != "format"}
    vars(self).update(upgraded(members, state["format"], type(self).__name__))


def storable[Class: type](cls: Class) -> Class:
    """Make a class and its subclasses pickle in this format."""
    methods = {"__copy__": _copy, "__getstate__": _get_state, "__setstate__": _set_state}
    for name, method in methods.items():
        setattr(cls, name, method)
    return cls
