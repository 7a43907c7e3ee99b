"""The oldest releases of the optional libraries that fastreg works with."""

import functools
import importlib
import re

OLDEST = {"pandas": (2, 2), "polars": (1, 34), "pyarrow": (18, 0)}


@functools.cache
def require_version(library: str) -> None:
    """These are not dependencies, so no installer has checked them."""
    if library not in OLDEST:
        return
    found = importlib.import_module(library).__version__
    oldest = OLDEST[library]
    if tuple(map(int, re.findall(r"\d+", found)[:2])) < oldest:
        raise ImportError(
            f"fastreg needs {library} {oldest[0]}.{oldest[1]} or later to read this input, but "
            f"found {found}: pip install --upgrade {library}"
        )
