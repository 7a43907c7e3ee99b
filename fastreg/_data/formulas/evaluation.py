"""Evaluating a factor's code, so that a row's value depends on that row and on what was learnt.

A fit learns the *summaries* that a term takes from whole columns, such as a mean, and the state of
its transforms. What else might look at other rows is probed, and refused if it looks too far.
"""

import contextlib
import functools
import hashlib
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..._typing import Array
from ..columns import Learnt
from ..factors import Categories, FrameColumns
from ..recipe import Reach, Recipe, Refusal
from . import functions, values
from .functions import FUNCTIONS, Transform
from .probes import FAULTS, Probe, taken
from .scope import Result, Scope, Variables, named_function
from .syntax import Node, spelling_hint, tree_of

_LONGEST_SPAN = 25_000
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
    n = len(columns)
    try:
        with np.errstate(all="ignore"):
            value = _FrameScope(tree, columns, learnt, recipe, fitted).result(tree).value
            if not (isinstance(value, Categories) or values.has_rows(value, n)):
                raise ValueError(f"It does not give one value for each of the {n:,} rows.")
            found = values.columns_of(value)
    except Refusal as error:
        raise Refusal(f"{expression} {error}") from None
    except MemoryError:
        raise
    except FAULTS as error:
        message = f"{expression} cannot be evaluated. {spelling_hint(expression) or error}"
        raise ValueError(message) from error
    if found is None:
        return value if isinstance(value, Categories) else functions.as_categories(value)
    return {"" if key is None else f"[{key}]": x for key, x in found.items()}


def _is_row_wise(node: Node) -> bool:
    """Whether its type alone shows that it treats each row on its own."""
    if node.operation not in ("call", "method"):
        return node.operation != "other"
    function = named_function(node)
    if isinstance(function, np.ufunc):
        return function.signature is None
    return functions.is_stateful(function) or functions.is_row_wise(function)


class _FrameScope(Scope):
    """Evaluates one expression on a user's frame: it learns, and keeps terms within their reach."""

    def __init__(
        self, tree: Node, columns: FrameColumns, learnt: Learnt, recipe: Recipe, fitted: bool
    ) -> None:
        self.columns = columns
        self.recipe = recipe
        self.fitted = fitted
        self.reach = recipe.reach or (Reach.NEIGHBOURS if fitted else Reach.ALL)
        names = [x for x in tree.names if x not in FUNCTIONS or x in columns]
        names = [x for x in names if x not in ("np", "contr")]
        # A lone column inside C(...) is read as labels, which keeps all the digits of large ones.
        first = tree.children[0] if tree.name == "C" and tree.children else None
        self._labels = first if first and first.operation == "name" else None
        if self._labels:
            names = [x for x in names if any(x in other.names for other in tree.children[1:])]
        variables = {name: values.variable(columns[name]) for name in names}
        for name, variable in variables.items():
            if fitted and name in learnt.types:
                variables[name] = values.as_fitted(variable, learnt.types[name], name)
            elif not fitted and (own := values.type_of(variable)):
                learnt.types[name] = own
        super().__init__(variables, len(columns), learnt)
        self._span = 0  # no lag or window so far is longer
        self._enclosing = 0  # nodes around the current one that may look at other rows
        self._by_group: Variables = {}  # the nodes so far, if there are groups

    def result(self, node: Node) -> Result:
        if node is self._labels:
            return Result(self.columns[node.name].series, True, True)
        if node.key in self.learnt.summaries or not node.children:
            return super().result(node)
        row_wise = _is_row_wise(node)
        self._enclosing += not row_wise
        children = [self.result(child) for child in node.children]
        self._enclosing -= not row_wise
        # Rows in a list, or along another axis, may be in any order.
        row_wise &= not any(self._holds_rows(child) and not child.by_row for child in children)
        result = self._with_summaries(node, children, row_wise)
        if not row_wise:
            lengths = (abs(x.value) for x in children if type(x.value) is int)
            self._span = min(self._span + max(1, sum(lengths)), _LONGEST_SPAN)
        if result.by_row and self.n and not row_wise and node.operation != "list":
            result = result._replace(value=self._within_reach(node, result.value))
        if self.recipe.groups is not None and result.by_row and type(result.value) is pd.Series:
            self._by_group[node.key] = values.as_rows(result.value)
        return result

    def _holds_rows(self, result: Result) -> bool:
        return result.by_row or (result.live and values.holds_rows(result.value, self.n))

    def _with_summaries(self, node: Node, children: list[Result], row_wise: bool) -> Result:
        """Only the outermost summaries are kept: those that go into a value for each row."""
        result = None
        if not (row_wise and any(child.by_row for child in children)):
            result = self._from_children(node, children)
            if not self._holds_rows(result):
                return result
        settled = list(children)
        if node.key not in self.learnt.transforms:  # whose state has settled its arguments
            settled = list(map(self._settled, node.children, children, strict=True))
        if result is None or any(a is not b for a, b in zip(settled, children, strict=True)):
            return self._from_children(node, settled)
        return result

    def _settled(self, node: Node, result: Result) -> Result:
        """`result`, or if it is a summary of these rows, that of the rows which count."""
        if not result.live or self._holds_rows(result) or not values.is_summary(result.value):
            return result
        if self.fitted:
            raise Refusal(
                "needs a summary of the rows of the fit, and this model has not kept it. Fit it "
                "again."
            )
        self._require_learning()
        counted = self.recipe.counted
        value = result.value
        inputs = self._inputs(node)
        if counted is not None:
            value = self._on(node, taken(inputs, np.flatnonzero(counted)))
        if isinstance(value, float | np.ndarray) and pd.isna(np.ravel(value)).any():
            known = [x.notna() for x in inputs.values()] + [counted] * (counted is not None)
            value = self._on(node, taken(inputs, np.flatnonzero(np.all(known, axis=0))))
        self.learnt.summaries[node.key] = value
        return Result(value)

    def _transformed(self, node: Node, transform: Transform) -> Any:
        if self.fitted:
            return super()._transformed(node, transform)
        state = None if self.recipe.may_learn else transform.fixed_state()
        if state is None:
            self._require_learning()
            counted = self.recipe.counted
            state = {} if counted is None else transform.learn(counted)  # else `apply` fills it
        self.learnt.transforms[node.key] = state
        return transform.apply(state)

    def _require_learning(self) -> None:
        if not self.recipe.may_learn:
            raise Refusal(f"{_TOO_FAR[self.reach]} {_FIXED_NUMBERS}")

    def _on(self, node: Node, variables: Variables) -> Any:
        n = len(next(iter(variables.values())))
        return Scope(variables, n, self.learnt).result(node).value

    def _inputs(self, node: Node) -> Variables:
        """The nearest columns and nodes inside it whose values are known."""
        found: Variables = {}
        for child in node.children:
            own = self._by_group.get(child.key, self.variables.get(child.key))
            found |= self._inputs(child) if own is None else {child.key: own}
        return found

    def _probe(self, node: Node, variables: Variables, value: Any = None) -> Probe:
        term = functools.partial(self._on, node)
        value = term(variables) if value is None else value
        return Probe(term, variables, value, self._span, relevels=self.recipe.is_open)

    def _within_reach(self, node: Node, value: Any) -> Any:
        """The value of a node that might look at other rows."""
        groups = self.recipe.groups
        outermost = not self._enclosing
        if outermost and self.reach is not Reach.ALL and not self._are_the_fitted_rows:
            whole = self._probe(node, self.variables, value if groups is None else None)
            if not whole.stays_within(self.reach):
                raise Refusal(f"{_TOO_FAR[self.reach]} Compute the column beforehand.")
        if groups is not None:
            value = self._for_each_group(node, value, groups)
        if outermost and not self.fitted and not self.recipe.is_open:
            self.learnt.digest = self._digest
        return self._without_uncounted(node, value) if outermost else value

    def _for_each_group(self, node: Node, value: Any, groups: Array) -> Any:
        inputs = self._inputs(node)
        probe = self._probe(node, inputs, value)
        if probe.stays_within(Reach.OWN) or probe.keeps_to(groups):
            return value
        if node.operation == "method" and list(inputs) == [node.children[0].key]:
            with contextlib.suppress(*FAULTS):  # pandas has most such methods for groups too
                method = getattr(inputs[node.children[0].key].groupby(groups), node.name)
                arguments = (self._on(child, inputs) for child in node.children[1:])
                if values.has_rows(found := node.combine(method, *arguments), self.n):
                    return values.as_rows(found).where(groups >= 0)
        return probe.within(groups)

    def _without_uncounted(self, node: Node, value: Any) -> Any:
        """A row that does not count keeps its place in a sequence, but is in no rank or mean."""
        counted = self.recipe.counted
        if self.learnt.left_out is not None and self._are_the_fitted_rows:
            counted = np.ones(self.n, bool)
            counted[self.learnt.left_out] = False
        if counted is None:
            return value
        probe = self._probe(node, self.variables, value if self.recipe.groups is None else None)
        if probe.stays_within(Reach.OWN) or not probe.ignores_order():
            return value
        if not self.fitted:
            self.learnt.left_out = np.flatnonzero(~counted)
        groups = np.where(counted, 0 if self.recipe.groups is None else self.recipe.groups, -1)
        return probe.within(groups).where(pd.Series(counted), values.as_rows(value), axis=0)

    @property
    def _are_the_fitted_rows(self) -> bool:
        """On which any term is what it was in the fit."""
        return self.reach is Reach.NEIGHBOURS and self.learnt.digest == self._digest

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256()
        for variable in self.variables.values():
            if values.dtype_kind(variable) == "f":
                digest.update(np.ascontiguousarray(variable, np.float64).data)
            else:
                digest.update(pd.util.hash_pandas_object(variable, index=False).to_numpy().data)
        if self.recipe.groups is not None:
            digest.update(np.ascontiguousarray(self.recipe.groups, np.int64).data)
        return digest.hexdigest()
