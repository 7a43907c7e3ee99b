"""Evaluating a factor's code, so that a row's value depends on that row and on what was learnt.

A fit learns the *summaries* that a term takes from whole columns, such as a mean, and the state of
its transforms. What else might look at other rows is probed, and refused if it looks too far.
"""

from __future__ import annotations

import functools
import hashlib
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._machine import cached
from ..._typing import Array
from ..columns import Learnt
from ..factors import Categories, FrameColumns
from ..recipe import Reach, Recipe, Refusal
from ..series import TIMES
from . import functions, values
from .functions import FUNCTIONS, Transform
from .probes import FAULTS, Probe, Variables, taken
from .syntax import Node, spelling_hint, tree_of

_ASKS_FOR_GAPS = re.compile("(is|not)(na[nt]?|null|finite|(pos|neg)?inf)")
_ADDING_METHODS = ("add", "radd", "sub", "rsub", "diff", "dot")
_LONGEST_SPAN = 25_000
# A row that does not count keeps its place in a sequence, but is part of no rank or mean.
_IN_SEQUENCE = (Reach.PAST, Reach.NEIGHBOURS)
_FIXED_NUMBERS = (
    "Use fixed numbers, as in I((x - 50) / 10), poly(x, 3, raw=True) or "
    "bs(x, knots=..., lower_bound=..., upper_bound=...), or compute the column beforehand."
)
_TOO_FAR = {
    Reach.OWN: "depends on the whole column, and a chunk holds only part of it.",
    Reach.PAST: "looks at later rows, or learns from all rows, which no window may do.",
    Reach.NEIGHBOURS: "depends on the other rows of its frame, so it has no value for new rows.",
}


def evaluate(
    expression: str, columns: FrameColumns, learnt: Learnt, recipe: Recipe, fitted: bool
) -> Categories | dict[str, Array]:
    """The categories that an expression gives, or its columns by the suffixes of their names.

    Unless the model is `fitted`, `learnt` is filled in.
    """
    tree = tree_of(expression)
    try:
        with np.errstate(all="ignore"):
            scope = _FrameScope(tree, columns, learnt, recipe, fitted)
            value = scope.result(tree).value
            if not (isinstance(value, Categories) or values.has_rows(value, len(columns))):
                raise ValueError(
                    f"It does not give one value for each of the {len(columns):,} rows."
                )
            found = values.columns_of(value)
    except Refusal as error:
        raise Refusal(f"{expression} {error}") from None
    except FAULTS as error:
        message = f"{expression} cannot be evaluated. {spelling_hint(expression) or error}"
        raise ValueError(message) from error
    if found is None:
        return value if isinstance(value, Categories) else functions.as_categories(value)
    return {"" if key is None else f"[{key}]": x for key, x in found.items()}


class _Result(NamedTuple):
    value: Any
    live: bool = False  # whether it comes from these rows, and not only from what was learnt
    by_row: bool = False  # whether it has an entry for each of them


class _Scope:
    """Evaluates nodes on some rows, with what has been learnt, and checks nothing."""

    def __init__(self, variables: Variables, n: int, learnt: Learnt) -> None:
        self.variables, self.n, self.learnt = variables, n, learnt

    def result(self, node: Node) -> _Result:
        if node.key in self.learnt.summaries:
            return _Result(self.learnt.summaries[node.key])
        if node.operation == "name":
            if node.name in self.variables:
                return _Result(self.variables[node.name], True, True)
            return _Result(FUNCTIONS[node.name])
        return self._from_children(node, [self.result(child) for child in node.children])

    def _from_children(self, node: Node, children: list[_Result]) -> _Result:
        value, live = self._value(node, children), any(child.live for child in children)
        if node.operation == "list":
            return _Result(value, live, any(child.by_row for child in children))
        reads = any(name in self.variables for name in node.names)
        by_row = isinstance(value, Categories) or (reads and values.has_rows(value, self.n))
        return _Result(value, live, by_row)

    def _value(self, node: Node, children: list[_Result]) -> Any:
        operands = [child.value for child in children]
        match node.operation:
            case "arithmetic":
                return node.combine(*map(values.as_number, operands))
            case "logic":
                numeric = (values.dtype_kind(x) == "f" or type(x) in (int, float) for x in operands)
                if node.name == "BitXor" and any(numeric):
                    raise TypeError("Inside code, write a power with **, as in I(x**2), not ^.")
                return node.combine(*map(values.as_truth, operands))
            case "comparison":
                return self._unknown_at_gaps(node.combine(*operands), operands)
            case "call" | "method":
                return self._call(node, operands)
        return node.combine(*operands)

    def _call(self, node: Node, operands: list[Any]) -> Any:
        function = _callee(node, operands)
        arguments = operands[node.operation == "method" :]
        if functions.is_stateful(function):
            transform = node.combine(functools.partial(Transform, function), *arguments)
            return transform.apply(self._transform_state(node, transform))
        if _is_one_of(function, (*functions.ROW_WISE, functions.lag)):
            return node.combine(function, *arguments)
        unknown: list[Array] = []
        adds = isinstance(function, np.ufunc) and any("d" in types for types in function.types)
        if adds or node.name in _ADDING_METHODS:
            arguments = list(map(values.as_number, arguments))
        else:
            arguments = [_without_unknowns(x, unknown) for x in arguments]
        value = node.combine(function, *arguments)
        if not _ASKS_FOR_GAPS.fullmatch(node.name):
            value = self._unknown_at_gaps(value, operands)
        if (unknown or values.dtype_kind(value) == "b") and values.has_rows(value, self.n):
            unknown = [gaps for gaps in unknown if len(gaps) == self.n]
            return values.with_gaps(value, np.any([np.zeros(self.n, bool), *unknown], axis=0))
        return value

    def _unknown_at_gaps(self, value: Any, operands: list[Any]) -> Any:
        """NumPy's booleans and integers hold no gap, so they would hide those of the operands."""
        if values.dtype_kind(value) not in ("b", "i", "u") or not values.has_rows(value, self.n):
            return value
        gaps = np.zeros(self.n, bool)
        for operand in operands:
            if isinstance(operand, pd.Series | np.ndarray) and operand.shape == (self.n,):
                gaps |= np.asarray(pd.isna(operand))
        return values.with_gaps(values.as_rows(value), gaps)

    def _transform_state(self, node: Node, transform: Transform) -> dict[str, Any]:
        state = self.learnt.transforms.get(node.key)
        if state is None and (state := transform.fixed_state()) is None:
            raise Refusal("needs what a fit learns, and this model has not kept it. Fit it again.")
        return state


def _callee(node: Node, operands: list[Any]) -> Any:
    if node.operation == "call":
        if node.name not in FUNCTIONS:
            raise NameError(f"There is no function {node.name}. NumPy's are written as np.log.")
        return FUNCTIONS[node.name]
    owner = values.as_number(operands[0]) if node.name in _ADDING_METHODS else operands[0]
    function = getattr(owner, node.name)
    return functions.where if function is np.where and len(operands) == 4 else function


def _is_one_of(function: Any, choices: tuple[Any, ...]) -> bool:
    return any(function is choice for choice in choices)


def _without_unknowns(value: Any, unknown: list[Array]) -> Any:
    """Truths as NumPy's booleans. Where they were unknown goes into `unknown`."""
    if type(value) in (list, tuple):
        return type(value)(_without_unknowns(x, unknown) for x in value)
    if not values.is_truth(value):
        return value
    unknown.append(value.isna().to_numpy())
    return value.fillna(False).astype(bool)


def _is_row_wise(node: Node, children: list[_Result]) -> bool:
    """Whether its type alone shows that it treats each row on its own."""
    if node.operation not in ("call", "method"):
        return node.operation != "other"
    function = _callee(node, [child.value for child in children])
    if isinstance(function, np.ufunc):
        return function.signature is None
    return functions.is_stateful(function) or _is_one_of(function, functions.ROW_WISE)


class _FrameScope(_Scope):
    """Evaluates one expression on a user's frame: it learns, and keeps terms within their reach."""

    def __init__(
        self, tree: Node, columns: FrameColumns, learnt: Learnt, recipe: Recipe, fitted: bool
    ) -> None:
        self.columns, self.recipe, self.fitted = columns, recipe, fitted
        self.reach = recipe.reach or (Reach.NEIGHBOURS if fitted else Reach.ALL)
        names = [x for x in tree.names if x not in FUNCTIONS or x in columns]
        names = [x for x in names if x not in ("np", "contr")]
        # A lone column inside C(...) is read as labels, which keeps all the digits of large ones.
        first = tree.children[0] if tree.name == "C" and tree.children else None
        self._labels = first if first and first.operation == "name" else None
        if self._labels:
            names = [x for x in names if any(x in other.names for other in tree.children[1:])]
        variables = {name: self._variable(name, learnt) for name in names}
        super().__init__(variables, len(columns), learnt)
        numbers = (node.combine() for node in tree.walk() if node.operation == "constant")
        span = sum(x for x in numbers if type(x) is int) + sum(1 for _ in tree.walk()) // 2
        self._span = min(span, _LONGEST_SPAN)
        # Whether some node so far was evaluated by group, or without the rows that do not count.
        self._grouped = self._left_out = False

    def _variable(self, name: str, learnt: Learnt) -> pd.Series:
        """Times are held to the kind and the zone that the fit had."""
        column = self.columns[name]
        variable = values.variable(column)
        if variable.iloc[:1].isna().all() and variable.isna().all():
            return variable
        kind = column.kind if column.kind in TIMES else "no dates or durations"
        zone = str(getattr(variable.dtype, "tz", None) or "")
        now = ["dates with a time zone" if zone else kind, zone]
        then = learnt.times.get(name, now) if self.fitted else learnt.times.setdefault(name, now)
        if now[0] != then[0]:
            raise TypeError(f"X holds {now[0]} in column {name!r}, where the fit had {then[0]}.")
        return variable if now == then else variable.dt.tz_convert(then[1])

    def result(self, node: Node) -> _Result:
        if node is self._labels:
            return _Result(self.columns[node.name].series, True, True)
        return super().result(node)

    def _from_children(self, node: Node, children: list[_Result]) -> _Result:
        """Only the outermost summaries are kept: those that go into a value for each row."""
        row_wise = _is_row_wise(node, children)
        result = None
        if not (row_wise and any(child.by_row for child in children)):
            result = super()._from_children(node, children)
            if not result.by_row:
                return result
        settled = list(map(self._settled, node.children, children))
        if result is None or any(a is not b for a, b in zip(settled, children, strict=True)):
            result = super()._from_children(node, settled)
        if row_wise or not self.n:
            return result
        return result._replace(value=self._within_reach(node, result.value))

    def _settled(self, node: Node, result: _Result) -> _Result:
        """`result`, or if it is a summary of these rows, that of the rows which count."""
        if not result.live or result.by_row or not values.is_summary(result.value):
            return result
        if self.fitted:
            raise Refusal(
                "needs a summary of the rows of the fit, and this model has not kept it. Fit it "
                "again."
            )
        self._require_learning()
        counted, value = self.recipe.counted, result.value
        if counted is not None:
            value = self._on(node, taken(self.variables, np.flatnonzero(counted)))
        if isinstance(value, float | np.ndarray) and pd.isna(np.ravel(value)).any():
            known = [self.variables[x].notna() for x in node.names if x in self.variables]
            known += [] if counted is None else [counted]
            value = self._on(node, taken(self.variables, np.flatnonzero(np.all(known, axis=0))))
        self.learnt.summaries[node.key] = value
        return _Result(value)

    def _transform_state(self, node: Node, transform: Transform) -> dict[str, Any]:
        if not self.fitted:
            state = None if self.recipe.may_learn else transform.fixed_state()
            if state is None:
                self._require_learning()
                state = transform.learn(self.recipe.counted)
            self.learnt.transforms[node.key] = state
        return super()._transform_state(node, transform)

    def _require_learning(self) -> None:
        if not self.recipe.may_learn:
            raise Refusal(f"{_TOO_FAR[self.reach]} {_FIXED_NUMBERS}")

    def _on(self, node: Node, variables: Variables) -> Any:
        n = len(next(iter(variables.values())))
        return _Scope(variables, n, self.learnt).result(node).value

    def _within_reach(self, node: Node, value: Any) -> Any:
        """The value of a node that might look at other rows."""
        term = functools.partial(self._on, node)
        probe = Probe(
            term, self.variables, term(self.variables) if self._grouped else value, self._span
        )
        groups, counted = self.recipe.groups, self.recipe.counted
        if self.reach is not Reach.ALL and not self._are_the_fitted_rows():
            if not probe.stays_within(self.reach):
                raise Refusal(f"{_TOO_FAR[self.reach]} Compute the column beforehand.")
        elif counted is not None and not any(map(probe.stays_within, _IN_SEQUENCE)):
            groups = np.where(counted, 0 if groups is None else groups, -1)
            self._left_out = True
        if not self.fitted and not self.recipe.is_open:
            self.learnt.digest = "" if self._left_out else self._digest
        if groups is None or probe.stays_within(Reach.OWN):
            return value
        self._grouped = True
        return probe.within(groups)

    def _are_the_fitted_rows(self) -> bool:
        """On which any term is what it was in the fit."""
        return self.reach is Reach.NEIGHBOURS and self.learnt.digest == self._digest

    @cached
    def _digest(self) -> str:
        digest = hashlib.sha256()
        for variable in self.variables.values():
            plain = variable.astype(np.float64) if variable.dtype == np.longdouble else variable
            if values.dtype_kind(plain) == "f":
                digest.update(np.ascontiguousarray(plain).data)
            else:
                digest.update(pd.util.hash_pandas_object(plain, index=False).to_numpy().data)
        if self.recipe.groups is not None:
            digest.update(np.ascontiguousarray(self.recipe.groups, np.int64).data)
        return digest.hexdigest()
