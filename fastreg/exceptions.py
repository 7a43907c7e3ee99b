"""The warnings and errors that are fastreg's own."""


class RankDeficiencyWarning(UserWarning):
    """The data do not identify some coefficients; `aliased_` marks them."""


class MemoryLimitError(MemoryError, ValueError):
    """A job was refused because its arrays cannot fit in memory."""
