"""The code of one factor as a tree, whose nodes can be evaluated one by one on any rows."""

import ast
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

Operation = Literal[
    "name", "constant", "list", "arithmetic", "logic", "comparison", "call", "method", "other"
]

_R_SPELLINGS = {
    r"(as\.)?(factor|ordered)\((?P<x>[^(),]*)": r"For categories write C(\g<x>).",
    r"relevel\(": "For another base level write C(a, Treatment('x')).",
    r"as\.(numeric|integer|double)\(": "Numbers need none. For text write a.astype(float).",
    r"ns\(": "For a natural spline write cr(x, df=4, constraints='center').",
    r"ifelse\(": "For a choice write np.where(condition, a, b).",
    r"p(min|max)\(": "Write minimum(a, b) or maximum(a, b).",
    r"(mean|sd|median)\(": "Write x.mean(), x.std() or x.median().",
    r"(diff|shift|lead)\(": "Write x.diff() or x.shift(1).",
    r"cut\(": "For bins write C(np.digitize(x, [1, 2])).",
    r"cbind\(": "Join targets with '+'.",
    r"c\(": "Write a list as [1, 2].",
    r"`(?P<x>class|in|from|for|if|is|as|lambda|yield|return|global)`": r'Write Q("\g<x>").',
    r"(TRUE|FALSE)\b": "Write True or False.",
}


def spelling_hint(code: str) -> str:
    """How to write here what `code` writes as in R, or nothing."""
    for pattern, hint in _R_SPELLINGS.items():
        if found := re.search(rf"(?<![\w.]){pattern}", code):
            return found.expand(hint)
    return ""


class Node(NamedTuple):
    """A method's first child is its owner. `combine` takes the function called, then the rest."""

    operation: Operation
    key: str  # a column's name, or else that under which models store what it learns
    name: str  # of the column, function, method or operator
    children: tuple[Node, ...]
    combine: Callable[..., Any]
    names: tuple[str, ...]  # all that it reads

    def walk(self) -> Iterator[Node]:
        """Inner nodes first."""
        for child in self.children:
            yield from child.walk()
        yield self


def variables(expression: str) -> list[str]:
    return list(tree_of(expression).names)


def parsed(expression: str) -> ast.expr:
    """With each name in backticks as a call of Q."""
    quoted = r"""('[^']*'|"[^"]*")|`([^`]*)`"""
    text = re.sub(quoted, lambda match: match[1] or f"Q({match[2]!r})", expression)
    return ast.parse(text, mode="eval").body


@functools.lru_cache(maxsize=1024)
def tree_of(expression: str) -> Node:
    return _Builder().node(parsed(expression))


class _Builder:
    """Keys are part of the stored format: calls, and other nodes, are numbered inner ones first."""

    def __init__(self) -> None:
        self._calls = itertools.count(1)
        self._others = itertools.count(1)

    def node(self, code: ast.expr) -> Node:
        match code:
            case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return Node("name", name, name, (), str, (name,))
            case ast.Constant(value):
                return Node("constant", "a constant", "", (), lambda: value, ())
        operation, name = _operation(code)
        parts: list[ast.expr] = []
        if isinstance(code, ast.Call):
            owner = code.func.value if isinstance(code.func, ast.Attribute) else code.func
            parts += [owner] * (operation == "method")
            code.func = ast.Name("function", ast.Load())
        slots = _Slots()
        body = slots.generic_visit(code)
        children = tuple(map(self.node, parts + slots.taken[isinstance(code, ast.Call) :]))
        arguments = ", ".join(f"_{at}" for at in range(len(slots.taken)))
        combine = eval(f"lambda {arguments}: {ast.unparse(body)}", {})
        if isinstance(code, ast.Call):
            key = f"call {next(self._calls)}"
        else:
            key = f"part {next(self._others)}"
        names = dict.fromkeys(name for child in children for name in child.names)
        return Node(operation, key, name, children, combine, tuple(names))


def _operation(code: ast.expr) -> tuple[Operation, str]:
    match code:
        case ast.Call(ast.Name(name)):
            return "call", name
        case ast.Call(ast.Attribute(_, name)):
            return "method", name
        case ast.Call():
            return "method", "__call__"
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr() | ast.BitXor()) | ast.UnaryOp(ast.Invert()):
            return "logic", type(code.op).__name__
        case ast.BinOp(op=ast.MatMult()):
            return "other", ""
        case ast.BinOp() | ast.UnaryOp():
            return "arithmetic", ""
        case ast.Compare():
            return "comparison", ""
        case ast.List() | ast.Tuple():
            return "list", ""
        case ast.Lambda() | ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
            raise ValueError("A formula takes no lambda or comprehension. Add the column first.")
    return "other", ""


class _Slots(ast.NodeTransformer):
    """Replaces the expressions directly inside a node by _0, _1 and so on."""

    def __init__(self) -> None:
        self.taken: list[ast.expr] = []

    def visit(self, node: ast.AST) -> ast.AST:
        parts = node.elts if isinstance(node, ast.Tuple) else [node]
        if not isinstance(node, ast.expr) or any(
            isinstance(x, ast.Slice | ast.Starred) for x in parts
        ):
            return self.generic_visit(node)
        self.taken.append(node)
        return ast.Name(f"_{len(self.taken) - 1}", ast.Load())
