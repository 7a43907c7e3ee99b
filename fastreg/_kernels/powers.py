"""Products of columns, each from an earlier product and one more column."""

from typing import Any

from .extended import multiply
from .jit import kernel


@kernel
def expand(columns: Any, parents: Any, out: Any) -> None:
    """out[:, k] = columns[:, parents[k, 1]] times out[:, parents[k, 0]], or alone if that is -1.

    Both are (layer, column, row), and a second layer holds low parts.
    """
    rows = out.shape[2]
    for k in range(len(parents)):
        parent, j = parents[k, 0], parents[k, 1]
        x, x_low, high, low = columns[0, j], columns[-1, j], out[0, k], out[-1, k]
        earlier, earlier_low = out[0, parent], out[-1, parent]
        if parent < 0:
            for i in range(rows):
                low[i], high[i] = x_low[i], x[i]
        elif len(out) == 1:
            for i in range(rows):
                high[i] = earlier[i] * x[i]
        else:
            for i in range(rows):
                high[i], low[i] = multiply(earlier[i], earlier_low[i], x[i], x_low[i])
