"""Text that is not what it seems: numbers, dates, identifiers, and levels spelt in two ways."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from .._typing import Array
from .columns import listing

_SAMPLE = 1000  # levels that tell what a column holds
_NUMBER = re.compile(r"\s*[-+(]?[$€£]?\s*(\d[\d,. _']*|\.\d+)([eE][-+]?\d+)?\s*[%)$€£]?\s*")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"(0?[1-9]|[12]\d|3[01])"
_YEAR = r"[12]\d{3}"
_DATE = re.compile(
    rf"\s*({_YEAR}[-/.]{_DAY}[-/.]{_DAY}|{_DAY}[-/.]{_DAY}[-/.]{_YEAR}|{_DAY}/{_DAY}/\d\d"
    rf"|{_DAY}[- ]?{_MONTH}[- ,]*({_YEAR}|\d\d)|{_MONTH} {_DAY}(st|nd|rd|th)?,? {_YEAR})"
    r"([T ,]+\d\d?:\d\d.*)?\s*",
    re.IGNORECASE,
)
_GAP_MARKS = {"", "?", ".", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none", "missing"}
_AS_CATEGORIES = "if they are categories cast it to a categorical type"


def spelling(text: str) -> str:
    return text.strip().casefold()


def _most_are(pattern: re.Pattern[str], levels: Sequence[Any]) -> Any:
    """An example, if most of the levels that do not stand for a gap match."""
    sample = [str(level) for level in levels[:: 1 + len(levels) // _SAMPLE]]
    sample = [text for text in sample if spelling(text) not in _GAP_MARKS]
    matching = list(filter(pattern.fullmatch, sample))
    return matching[0] if 2 * len(matching) > len(sample) else None


def first_stray(values: Iterable[Any]) -> tuple[int, str] | None:
    """The first text that is no number, after its place."""
    texts = (found for found in enumerate(values) if isinstance(found[1], str))
    return next((found for found in texts if not _NUMBER.fullmatch(found[1])), None)


def require_no_other_type(levels: Sequence[Any], name: str, codes: Array | None = None) -> None:
    """Refuse text that is mostly dates or numbers."""
    if example := _most_are(_DATE, levels):
        raise ValueError(
            f"X holds dates as text in column {name!r}, such as {example!r}. Parse them, as with "
            f"pandas.to_datetime or polars' str.to_datetime, or {_AS_CATEGORIES}."
        )
    if example := _most_are(_NUMBER, levels):
        cause = ""
        if stray := first_stray(levels):
            row = "" if codes is None else f" in row {(codes == stray[0]).argmax()}"
            cause = f" It has {stray[1]!r:.60}{row}, which is no number: make that a gap."
        raise ValueError(
            f"X holds numbers as text in column {name!r}, such as {example!r}.{cause} Convert the "
            f"column to numbers, or {_AS_CATEGORIES}."
        )


def require_categories(levels: Sequence[Any], name: str, rows: int) -> None:
    """Text is taken for categories only if it looks like them."""
    require_no_other_type(levels, name)
    count = len(levels)
    if count > max(rows / 2, 20) or count == rows > 5:
        raise ValueError(
            f"X has {count:,} different texts among {rows:,} rows in column {name!r}, which looks "
            "like an identifier. Leave it out. If they are categories, cast it to a categorical "
            "type and use a penalised model, such as Ridge."
        )


def variants(levels: Sequence[Any]) -> str:
    """Lists the levels that differ only in case or in surrounding spaces."""
    if len(levels) < 2 or not isinstance(levels[0], str):
        return ""
    whole = "\0".join(map(str, levels))
    has_one_case = whole in (whole.lower(), whole.upper())
    if has_one_case and whole.split(maxsplit=1) == [whole]:  # a quick way out for a million codes
        return ""
    if len(set(map(str.strip, whole.casefold().split("\0")))) == len(levels):
        return ""
    alike = defaultdict(list)
    for level in levels:
        alike[spelling(str(level))].append(repr(level))
    return listing([" and ".join(own) for own in alike.values() if len(own) > 1], limit=5)
