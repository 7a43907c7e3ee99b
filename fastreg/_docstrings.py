"""Docstrings in which every parameter and attribute has an entry, with shared ones written once."""

import dataclasses
import inspect
import re
from annotationlib import Format
from collections.abc import Callable
from typing import Any, NamedTuple

from ._entries import ATTRIBUTES, PARAMETERS

_HEADING = re.compile(r"^(\w+)\n-{4,}\n", re.MULTILINE)
_ENTRY = re.compile(
    r"^(\w[\w, ]*) : (.*?)(?:, optional|, default=.*)?$((?:\n    .*)*)", re.MULTILINE
)
_FITTED = ("coef_", "intercept_", "terms_", "n_features_in_", "feature_names_in_")


class Entry(NamedTuple):
    kind: str
    text: str  # its lines, each after a line break


def sections(docstring: str | None) -> dict[str, str]:
    """By heading, in the NumPy style. The introduction has none."""
    introduction, *rest = _HEADING.split(inspect.cleandoc(docstring or ""))
    return {"": introduction} | dict(zip(rest[::2], rest[1::2], strict=True))


def entries(section: str) -> dict[str, Entry]:
    found = _ENTRY.findall(section)
    return {name: Entry(kind, text) for names, kind, text in found for name in names.split(", ")}


_SHARED = {"Parameters": entries(PARAMETERS), "Attributes": entries(ATTRIBUTES)}


def _defaults(function: Callable[..., Any]) -> dict[str, str]:
    """For each parameter, what follows its type."""
    words = {}
    signature = inspect.signature(function, annotation_format=Format.STRING)  # imports nothing
    for name, parameter in signature.parameters.items():
        if parameter.default is None:
            words[name] = ", optional"
        elif parameter.default is not parameter.empty:
            words[name] = f", default={parameter.default!r}".replace("'", '"')
        elif name != "self":
            words[name] = ""
    return words


def _attributes(owner: Any) -> list[str]:
    if dataclasses.is_dataclass(owner):
        return [field.name for field in dataclasses.fields(owner) if field.name[0] != "_"]
    return list(_FITTED) if hasattr(owner, "coef_") else []


def _complete(owner: Any, like: Any = None) -> None:
    if not owner.__doc__:  # as under python -OO
        return
    own = sections(owner.__doc__)
    model = sections(like and like.__doc__)
    is_record = dataclasses.is_dataclass(owner)
    attributes = [*_attributes(owner), *entries(model.get("Attributes", ""))]
    attributes += entries(own.get("Attributes", ""))
    wanted = {
        "Parameters": {} if is_record else _defaults(owner),
        "Attributes": dict.fromkeys(attributes, ""),
    }
    for heading, names in wanted.items():
        known = _SHARED[heading] | entries(model.get(heading, "")) | entries(own.get(heading, ""))
        own[heading] = "\n".join(
            f"{name} : {known[name].kind}{default}{known[name].text}"
            for name, default in names.items()
            if name in known
        )
    parts = [own[""].strip()]
    for heading in ("Parameters", "Attributes", "Returns", "Examples"):
        if own.get(heading):
            parts.append(f"{heading}\n{'-' * len(heading)}\n{own[heading].strip()}")
    owner.__doc__ = "\n\n".join(parts)


def documented[Documented: Callable[..., Any]](
    like: Any = None,
) -> Callable[[Documented], Documented]:
    """Complete the docstring of a function, or those of a class and its public methods.

    An entry comes from the docstring itself, else from that of `like`, else from `_entries`.
    """

    def complete(owner: Documented) -> Documented:
        _complete(owner, like)
        for name, member in vars(owner).items():
            if inspect.isfunction(member) and not name.startswith("_"):
                _complete(member)
        return owner

    return complete
