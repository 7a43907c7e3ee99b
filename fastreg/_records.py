"""What public results share: their name in pickles, statuses, and tables as text and HTML."""

import enum
import html
from typing import NamedTuple

_SHOWN_ROWS = 60


def public[Class: type](cls: Class) -> Class:
    """Make pickles name the class as `fastreg.Name`, wherever it is defined."""
    cls.__module__ = "fastreg"
    return cls


@public
class Status(enum.IntEnum):
    """How one of many fits ended."""

    OK = 0
    RANK_DEFICIENT = 1
    NOT_CONVERGED = 2
    SEPARATED = 3
    TOO_FEW_ROWS = 4


class Grid(NamedTuple):
    """A table of text. The first row is its head, and the first column names the rows."""

    rows: list[list[str]]

    def _shown(self) -> list[list[str]]:
        rows = self.rows
        half = _SHOWN_ROWS // 2
        if len(rows) <= _SHOWN_ROWS + 2:
            return rows
        return [*rows[: 1 + half], ["..."] * len(rows[0]), *rows[-half:]]

    def text(self) -> str:
        rows = self._shown()
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        return "\n".join(
            "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths, strict=True)]).rstrip()
            for row in rows
        )

    def html(self) -> str:
        def line(cells: list[str], tag: str) -> str:
            inner = "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells)
            return f"<tr>{inner}</tr>"

        head, *body = self._shown()
        return f"<table>{line(head, 'th')}{''.join(line(row, 'td') for row in body)}</table>"


class Printed:
    """A base for results that print as lines of text and tables."""

    def _parts(self) -> list[str | Grid]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(part if isinstance(part, str) else part.text() for part in self._parts())

    def _repr_html_(self) -> str:
        # Notebooks would read the text between two dollar signs as mathematics.
        parts = (
            f"<p>{html.escape(part)}</p>" if isinstance(part, str) else part.html()
            for part in self._parts()
            if part
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def number(value: float) -> str:
    return f"{value:.6g}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
