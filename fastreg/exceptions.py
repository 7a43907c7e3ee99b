"""The warnings and errors that are fastreg's own."""

import inspect


class RankDeficiencyWarning(UserWarning):
    """The data do not identify some coefficients; `aliased_` marks them."""


class GridEdgeWarning(UserWarning):
    """Cross-validation chose the first or last penalty, so a better one may lie outside."""


class SeparationWarning(UserWarning):
    """Some rows can be fitted perfectly, so the likelihood has no maximum."""


class UnseenLevelWarning(UserWarning):
    """New rows have levels that the fit never saw, which get the mean effect of its rows."""


class DataQualityWarning(UserWarning):
    """The data can be fitted, but a level has two spellings, or most rows were dropped."""


class MemoryLimitError(MemoryError, ValueError):
    """A job was refused because its arrays cannot fit in memory."""


def caller_level() -> int:
    """The `stacklevel` at which a warning points to the line that called into fastreg."""
    level = 0
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("fastreg."):
        level = level + 1
        frame = frame.f_back
    return level
