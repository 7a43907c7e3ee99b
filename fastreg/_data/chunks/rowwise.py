"""Which formulas a chunk can evaluate alone: those whose every row depends on that row only."""

from __future__ import annotations

import ast
import itertools

import numpy as np

from ..expressions import LEARNERS, rewritten, variables
from ..formulas import parse

# Besides NumPy's ufuncs.
_FUNCTIONS = "C I exp10 where clip round around select nan_to_num isin digitize interp"
_METHODS = (
    "abs astype between clip dt str fillna isin isna isnull notna notnull map mask replace round "
    "where add sub mul div truediv floordiv mod pow eq ne lt le gt ge"
)
_STATISTICS = "mean average median std var min max sum quantile percentile"
_MODULES = ("np", "contr", "pi")
_SPLINE = {"knots", "lower_bound", "upper_bound"}
_FIXED_BY = {"poly": {"raw"}} | dict.fromkeys(("bs", "cc", "cr", "cs"), _SPLINE)


def needed_columns(formula: str, names: list[str], reserved: list[str]) -> list[str]:
    """Those of `names` that the formula reads. A dot leaves the `reserved` ones out."""
    targets, terms, _ = parse(formula, tuple(name for name in names if name not in reserved))
    used = {
        name
        for factor in itertools.chain(targets, *terms)
        for name in (variables(factor.expression) if factor.is_code else [factor.expression])
    }
    return [name for name in names if name in used]


def require_rowwise(formula: str, fitted: bool = False) -> None:
    """A `fitted` model has kept what its transforms learnt, and any means, medians and the like."""
    targets, terms, _ = parse(formula, ())
    for factor in itertools.chain(targets, *terms):
        if not factor.is_code:
            continue
        tree = rewritten(factor.expression)
        if not _is_rowwise(_Learnt().visit(tree) if fitted else tree):
            raise ValueError(
                f"{factor.expression} may depend on the whole column, and a chunk holds only part "
                "of it. Use fixed numbers, as in I((x - 50) / 10), poly(x, 3, raw=True) or "
                "bs(x, knots=..., lower_bound=..., upper_bound=...), or compute it beforehand."
            )


class _Learnt(ast.NodeTransformer):
    """Leaves of an expression only what a fitted model evaluates afresh."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        if name.removeprefix("nan") in _STATISTICS.split():
            return ast.Constant(0)
        learns = name in LEARNERS.split() and node.args
        return self.visit(node.args[0]) if learns else self.generic_visit(node)


def _reads_columns(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return node.id not in _MODULES
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        return node.func.id == "Q" or any(map(_reads_columns, children[1:]))
    return any(map(_reads_columns, children))


def _is_rowwise(node: ast.AST) -> bool:
    if not _reads_columns(node):
        return True
    if isinstance(node, ast.Call) and not _reads_columns(getattr(node.func, "value", ast.Pass())):
        name = getattr(node.func, "id", None) or getattr(node.func, "attr", "")
        return _is_rowwise_call(name, node) and all(map(_is_rowwise, node.args + node.keywords))
    if isinstance(node, ast.Call) and any(map(_reads_columns, node.args + node.keywords)):
        if getattr(node.func, "attr", "") in ("isin", "map", "replace"):
            return False
    elif isinstance(node, ast.Attribute | ast.Subscript):
        by_value = getattr(node.value, "attr", "") in ("dt", "str")
        by_value &= getattr(node, "attr", "") not in ("get_dummies", "cat")
        if not (by_value or getattr(node, "attr", "") in _METHODS.split()):
            return False
    elif isinstance(getattr(node, "op", node), ast.MatMult | ast.comprehension | ast.Lambda):
        return False
    return all(map(_is_rowwise, ast.iter_child_nodes(node)))


def _is_rowwise_call(name: str, call: ast.Call) -> bool:
    function = getattr(np, name, None)
    if name == "Q" or (isinstance(function, np.ufunc) and function.signature is None):
        return True
    others = [*call.args[1:], *call.keywords]
    if name not in ("where", "clip", "select") and any(map(_reads_columns, others)):
        return False
    # A zero is a fine bound, but None and False fix nothing.
    given = {word.arg for word in call.keywords if ast.unparse(word.value) not in ("None", "False")}
    fixed = _FIXED_BY.get(name, {""}) <= given and "constraints" not in given
    return fixed or name in _FUNCTIONS.split()
