"""Evaluating the nodes of a factor's code on some rows, with what has been learnt."""

import functools
import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._typing import Array
from ..columns import Learnt
from ..factors import Categories
from ..recipe import Refusal
from . import functions, values
from .functions import FUNCTIONS, Transform
from .syntax import Node

Variables = dict[str, pd.Series]  # by a column's name, or by the key of a node that they stand for

_ASKS_FOR_GAPS = re.compile("(is|not)(na[nt]?|null|finite|(pos|neg)?inf)")
_ADDING_METHODS = ("add", "radd", "sub", "rsub", "diff", "dot")


class Result(NamedTuple):
    value: Any
    live: bool = False  # whether it comes from these rows, and not only from what was learnt
    by_row: bool = False  # whether it has an entry for each of them


class Scope:
    """It learns nothing and checks nothing."""

    def __init__(self, variables: Variables, n: int, learnt: Learnt) -> None:
        self.variables = variables
        self.n = n
        self.learnt = learnt

    def result(self, node: Node) -> Result:
        if node.key in self.learnt.summaries:
            return Result(self.learnt.summaries[node.key])
        if node.key in self.variables:
            return Result(self.variables[node.key], True, True)
        if node.operation == "name":
            return Result(FUNCTIONS[node.name])
        return self._from_children(node, [self.result(child) for child in node.children])

    def _from_children(self, node: Node, children: list[Result]) -> Result:
        value = self._value(node, children)
        live = any(child.live for child in children)
        if node.operation == "list":
            return Result(value, live, any(child.by_row for child in children))
        reads = live or any(name in self.variables for name in node.names)
        # The rows of a square array may lie along either axis.
        square = isinstance(value, np.ndarray) and value.shape == (self.n, self.n)
        has_rows = reads and not square and values.has_rows(value, self.n)
        by_row = has_rows or isinstance(value, Categories)
        return Result(value, live, by_row)

    def _value(self, node: Node, children: list[Result]) -> Any:
        operands = [child.value for child in children]
        match node.operation:
            case "arithmetic":
                logical = (values.is_truth(x) and not x.hasnans for x in operands)
                if self.learnt.logical_sums and all(logical):
                    return node.combine(*(x.astype(bool) for x in operands))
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
            return self._transformed(node, transform)
        if functions.is_row_wise(function) or function is functions.lag:
            return node.combine(function, *arguments)
        unknown: list[Array] = []
        adds = isinstance(function, np.ufunc) and any("d" in types for types in function.types)
        if adds or node.name in _ADDING_METHODS:
            arguments = list(map(values.as_number, arguments))
        else:
            arguments = [_without_unknowns(x, unknown) for x in arguments]
        if isinstance(function, np.ufunc):
            function = functools.partial(_call_ufunc, function)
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

    def _transformed(self, node: Node, transform: Transform) -> Any:
        state = self.learnt.transforms.get(node.key)
        if state is None and (state := transform.fixed_state()) is None:
            raise Refusal("needs what a fit learns, and this model has not kept it. Fit it again.")
        return transform.apply(state)


def _callee(node: Node, operands: list[Any]) -> Any:
    if node.operation == "call":
        if node.name not in FUNCTIONS:
            raise NameError(f"There is no function {node.name}. NumPy's are written as np.log.")
        return FUNCTIONS[node.name]
    owner = operands[0]
    if owner is np:
        return named_function(node)
    if node.name == "astype" and isinstance(owner, pd.Series) and owner.hasnans:
        return lambda *types: owner.dropna().astype(*types).reindex(owner.index)
    return getattr(values.as_number(owner) if node.name in _ADDING_METHODS else owner, node.name)


def named_function(node: Node) -> Any:
    """What a node calls, if its text alone tells that."""
    if node.operation == "call":
        return FUNCTIONS.get(node.name)
    if node.operation != "method" or node.children[0].key != "np":
        return None
    chooses = node.name == "where" and len(node.children) == 4
    return functions.where if chooses else getattr(np, node.name)


def _call_ufunc(function: np.ufunc, /, *arguments: Any, **options: Any) -> Any:
    """NumPy would take a further argument as the place for its result."""
    if len(arguments) > function.nin:
        base = " For another base write log(x) / log(10)." * (function is np.log)
        raise TypeError(f"{function.__name__} takes {function.nin} argument(s).{base}")
    return function(*arguments, **options)


def _without_unknowns(value: Any, unknown: list[Array]) -> Any:
    """Truths as NumPy's booleans. Where they were unknown goes into `unknown`."""
    if type(value) in (list, tuple):
        return type(value)(_without_unknowns(x, unknown) for x in value)
    if not values.is_truth(value):
        return value
    unknown.append(value.isna().to_numpy())
    return value.fillna(False).astype(bool)
