"""The attributes of objects that earlier releases stored, as this release has them."""

import ast
import re
from dataclasses import replace
from typing import Any

import numpy as np
lazy import pandas as pd

from .._data.columns import Columns, Factor, Learnt
from .._data.dataset import Schema
from .._data.formulas.syntax import parsed, tree_of
from .._data.terms import with_terms
from .._families import Family, Logistic
from .._problems.fit import Fit
from .._solvers.recombine import moved
from .._solvers.sums import Sums

_ADDED_IN_3 = {"Bootstrap": ("_outcomes",), "Fits": ("_groups", "_deficient")}
_ADDED_IN_4: dict[str, dict[str, Any]] = {
    "Bootstrap": {"_unseen": "raise"},
    "Fits": {"_unseen": "raise", "_cells": [None]},
    "Moments": {},
    "PolynomialFeatures": {"_cells": None},
}
_LEAST_TICKS = 2**45  # no count is as large, and no time since 1970 in nanoseconds as small


def upgraded(members: dict[str, Any], number: int, name: str) -> dict[str, Any]:
    """For an object of class `name` in format `number`."""
    schema = members.get("_schema")
    if number < 3:
        members |= dict.fromkeys(_ADDED_IN_3.get(name, ()))
        if members.get("_family"):
            members["_family"] = Family.named(members["_family"])
        if name == "Fits":
            members["_family"] = None if members["classes"] is None else Logistic()
        if "_predictor" in members:
            members["_fit"] = _take_fit(members)
        if schema is not None:
            members["_schema"] = schema._replace(x=_columns(schema.x, members.get("formula")))
        if name == "PolynomialFeatures" and "_columns" in members:
            members["_columns"] = _columns(members["_columns"], None)
    if number < 2 and name == "Moments":  # it had no formula, and left out each first level
        members["formula"] = None
        if schema is not None:
            members["_schema"], members["_sums"] = _reopened(members["_schema"], members["_sums"])
    if number < 4:  # the weights of the levels were not kept, so unseen ones cannot be averaged
        unseen = "raise" if schema is not None and schema.x.encoded.categories else "average"
        members |= _ADDED_IN_4.get(name, {"unseen": unseen})
        if name == "Fits":
            members |= _added_to_fits(members)
    if number < 5 and name == "Fits":
        members["_statistics"] = None
    return members


def _added_to_fits(members: dict[str, Any]) -> dict[str, Any]:
    """Their noise was not kept. Tests take each fit to have full rank and a row for each weight."""
    family = members["_family"]
    unknown = np.full(members["n"].shape, np.nan)
    rest = members["n"] - members["coef"].shape[-1] - members["_fit_intercept"]
    return {
        "sigma": unknown,
        "df_resid": unknown,
        "chosen": {},
        "_coupling": "single" if members["classes"] is None else "binary",
        "_df": np.maximum(rest, 1.0) if family is None or family.has_dispersion else np.inf,
        "_timeline": None,
        "_named": {},
        "_categories": [],
        "_row_labels": members["_index"] if members["_kind"] == "window" else [],
    }


def _reopened(schema: Schema, sums: Sums) -> tuple[Schema, Sums | None]:
    """With a dummy for each level, for terms of one factor."""
    if schema.x.terms is None or schema.x.source is None:
        return schema, sums
    opened = [[f._replace(full=bool(f.levels), order=f.levels)] for (f,) in schema.x.terms]
    x = with_terms(schema.x.source, opened, schema.x.state, None)
    return schema._replace(x=x), moved([sums], schema.x, x)[0]


def _take_fit(members: dict[str, Any]) -> Fit:
    """Remove an estimator's private results. Only the text of its obstacle told of a penalty."""
    obstacle = members.pop("_obstacle", None) or ""
    observations, dropped = members.pop("_seen")
    names = {
        "_predictor": "predictor",
        "_centred": "fit_intercept",
        "_sums": "sums" if members.pop("_extensible", False) else "stand_in",
        "_columns": "column_sums",
    }
    same = "rank", "raw", "frequencies", "sandwich", "family", "coupling", "information", "memory"
    names |= {f"_{name}": name for name in same}
    return Fit(
        shrunk=obstacle.startswith("A penalty"),
        constrained="positive=True" in obstacle,
        observations=observations,
        dropped=dropped,
        **{new: members.pop(old) for old, new in names.items() if old in members},
    )


def _columns(columns: Columns, formula: str | None) -> Columns:
    if columns.expansion is not None and columns.source is not None:
        return replace(columns, source=_columns(columns.source, formula))
    if columns.terms is None:
        return columns
    old: dict[str, Any] = columns.state or {}
    state = {_as_it_was_meant(code): _learnt(code, own) for code, own in old.items()}
    terms = [list(map(_factor, term)) for term in columns.terms]
    return replace(columns, terms=terms, state=state, formula=formula)


def _factor(factor: Factor) -> Factor:
    return factor._replace(
        expression=_as_it_was_meant(factor.expression) if factor.is_code else factor.expression,
        temporal="dates or durations" if factor.temporal else "",
    )


def _as_it_was_meant(code: str) -> str:
    """exp10 was the tenth power, and a hash was one number. The calls keep their numbers."""
    tree = parsed(code)
    changed = False
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name("exp10") as function):
                function.id = "pow"
                changed = True
                node.args.append(ast.Constant(10))
            case ast.Call(ast.Name("hashed") as function):
                function.id = "hash_codes"
                changed = True
    return ast.unparse(tree) if changed else code


def _learnt(code: str, old: dict[str, Any]) -> Learnt:
    """A call's number was under its key, and a transform's state under formulaic's text for it."""
    summaries = {key: _summary(value) for key, value in old.items() if key.startswith("call ")}

    def position(text: str) -> tuple[int, int]:
        """Inner calls first: by the last column that a call reads, and then by its length."""
        return max(map(int, re.findall(r"_(?:column|labels)\((\d+)\)", text)), default=-1), len(
            text
        )

    texts = sorted(old.keys() - summaries.keys(), key=position)
    names = {text.partition("(")[0] for text in texts}
    calls = [x.key for x in tree_of(code).walk() if x.operation == "call" and x.name in names]
    transforms = {key: old[text] for key, text in zip(calls, texts, strict=False)}
    return Learnt(summaries, transforms, logical_sums=True)


def _summary(value: Any) -> Any:
    """A time with a zone was stored as its nanoseconds."""
    if type(value) is int and abs(value) > _LEAST_TICKS:
        return pd.Timestamp(np.datetime64(value, "ns"), tz="UTC")
    return value
