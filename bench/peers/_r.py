"""What the adapters of R's packages give in place of a call."""

from collections.abc import Callable
from typing import NamedTuple

from ._settings import Setting

WITH_ONES = "design <- cbind(1, X)"


def _as_terms(numbers):
    return numbers[:, None]


class Code(NamedTuple):
    """R's code sees X, y, and the job's numeric options by name. A dict of them is a list."""

    fit: str  # the part that is timed
    prepare: str = "NULL"  # runs before, and may assign names
    numbers: str = "coef(fit)"  # runs after
    read: Callable = _as_terms  # from those numbers to what the judge expects


def ladder(name, code, keyword, values):
    """As `_settings.ladder`. The keyword and its value take the place of "..." in the code."""
    for value in values:
        title = ", ".join(filter(None, [name, f"{keyword}={value:g}"]))
        fit = code.fit.replace("...", f"{keyword} = {value:g}")
        yield Setting(title, code._replace(fit=fit), name or keyword)
