"""A formula's targets, terms and offsets, from formulaic's parser."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..columns import Factor
from .syntax import spelling_hint, variables

_INSIDE_I = "Code other than one call goes inside I(...), as in I(x**0.5) or I(t.dt.hour)."


class Formula(NamedTuple):
    targets: list[Factor]
    terms: list[list[Factor]]
    offsets: list[Factor]
    intercept: bool

    @property
    def factors(self) -> list[Factor]:
        return list(itertools.chain(self.targets, *self.terms, self.offsets))


def columns_read(factors: list[Factor]) -> list[str]:
    """With any names of modules and constants, which a frame may or may not have too."""
    names = (variables(x.expression) if x.is_code else [x.expression] for x in factors)
    return list(dict.fromkeys(itertools.chain(*names)))


def needed_columns(formula: str, names: list[str], reserved: list[str]) -> list[str]:
    """Those of `names` that the formula reads, or else one, so that the rows can be counted.

    A dot leaves the `reserved` ones out.
    """
    parsed = parse(formula, tuple(name for name in names if name not in reserved))
    used = set(columns_read(parsed.factors))
    return [name for name in names if name in used] or names[:1]


@functools.lru_cache(maxsize=128)
def parse(formula: str, names: tuple[str, ...] = ()) -> Formula:
    """A dot stands for those of `names` that are neither in a target nor in an offset."""
    try:
        import formulaic
    except ImportError:
        raise ImportError("formula needs the formulaic package: pip install formulaic") from None
    try:
        parsed = formulaic.Formula(formula, _context={"__formulaic_variables_available__": names})
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        hint = spelling_hint(formula) or _INSIDE_I
        raise ValueError(f"The formula {formula!r} cannot be read. {hint} {error}") from None

    def terms_of(side: Any) -> list[list[Factor]]:
        if not isinstance(side, formulaic.SimpleFormula):
            raise ValueError(f"The formula {formula!r} has several parts. Leave out '|'.")
        if any(f.eval_method.value == "literal" and f.expr != "1" for t in side for f in t.factors):
            raise ValueError(f"The formula {formula!r} holds a bare constant. Wrap it in I(...).")
        return [
            [
                Factor(f.expr, f.eval_method.value == "python")
                for f in term.factors
                if f.eval_method.value != "literal"
            ]
            for term in side
        ]

    left = terms_of(parsed.lhs) if hasattr(parsed, "lhs") else []
    right = terms_of(getattr(parsed, "rhs", parsed))
    if any(len(term) != 1 for term in left):
        raise ValueError("Join targets with '+', and wrap arithmetic on them in I(...).")
    if any(len(term) > 1 and any(map(_is_offset, term)) for term in right):
        raise ValueError("An offset has no coefficient, so it cannot be part of an interaction.")
    targets = [target for (target,) in left]
    offsets = [term[0] for term in right if term and _is_offset(term[0])]
    if taken := set(columns_read(targets + offsets)) & set(names):
        return parse(formula, tuple(name for name in names if name not in taken))
    terms = [term for term in right if term and not _is_offset(term[0])]
    return Formula(targets, terms, offsets, [] in right)


def _is_offset(factor: Factor) -> bool:
    return factor.is_code and factor.expression.startswith("offset(")


def refuse_arithmetic(formula: str, is_numeric: Callable[[Factor], bool]) -> None:
    """Between terms, ** * / and - work on sets. Refuse them where only arithmetic makes sense."""
    for code, factors in _arithmetic(formula):
        if all(map(is_numeric, factors)):
            raise ValueError(
                f"In a formula, {code} is no arithmetic: these signs add, cross and remove terms. "
                f"For the arithmetic write I({code}). Otherwise list the terms with + and :."
            )


@functools.lru_cache(maxsize=128)
def _arithmetic(formula: str) -> list[tuple[str, list[Factor]]]:
    """Each operation that looks like arithmetic, as Python code, with its factors."""
    from formulaic.parser import DefaultFormulaParser

    tree = DefaultFormulaParser(include_intercept=False).get_ast(formula)
    return [
        (_as_code(node), _factors(node.args[-1] if node.operator.symbol == "-" else node))
        for node in _nodes(tree)
        if hasattr(node, "operator") and _looks_like_arithmetic(node)
    ]


def _looks_like_arithmetic(node: Any) -> bool:
    sign = node.operator.symbol
    inside = _signs(node)
    names = [{factor.expression for factor in _factors(side)} for side in node.args]
    if "." in inside or not any(names):
        return False
    if sign in ("**", "^"):  # only a sum of terms has interactions to give
        return len(names[0]) == 1 or "+" not in inside
    if sign == "-":  # it removes what is not there
        return not names[-1] <= (names[0] if len(names) > 1 else set())
    if sign in ("*", ":"):  # a factor crossed with itself stays as it is
        return "+" not in inside and bool(names[0] & names[1])
    return sign == "/"


def _nodes(node: Any) -> Iterator[Any]:
    """Inner ones first."""
    for child in getattr(node, "args", ()):
        yield from _nodes(child)
    yield node


def _signs(node: Any) -> set[str]:
    return {x.operator.symbol for x in _nodes(node) if hasattr(x, "operator")}


def _factors(node: Any) -> list[Factor]:
    tokens = (x for x in _nodes(node) if hasattr(x, "token") and x.kind.value != "value")
    return [Factor(x.token, x.kind.value == "python") for x in tokens]


def _as_code(node: Any, nested: bool = False) -> str:
    if hasattr(node, "token"):
        quoted = node.kind.value == "name" and not node.token.isidentifier()
        return f"`{node.token}`" if quoted else node.token
    sign = {"^": "**", "**": "**", ":": " * "}.get(node.operator.symbol)
    sides = node.args
    if node.operator.symbol == "-" and "+" in _signs(sides[0]):  # the last term is the minuend
        sides = [sides[0].args[-1], *sides[1:]]
    parts = [_as_code(side, nested=True) for side in sides]
    code = (sign or f" {node.operator.symbol} ").join(parts)
    code = code if len(parts) > 1 else node.operator.symbol + code
    return f"({code})" if nested else code
