"""Names for the types that every layer uses."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]

Result = TypeVar("Result")
Merge = Callable[[Result, Result], Result]
