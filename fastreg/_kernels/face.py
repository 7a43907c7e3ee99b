"""Newton steps on a face: the coordinates that are not zero, with their signs held.

The face's Cholesky factor `lower` follows coordinates as they come and go. members[:size] lists
them in the factor's order, and ridge[j] is what was added to j's diagonal, or -1 if j is out.
"""

from typing import Any

from .jit import kernel
from .vectors import add_multiple, dot, four_dots

# Keeps the factor defined for dependent columns. A step then runs along their null direction
# until one of them reaches zero, which is what the objective asks for.
DAMPING = 1e-12
SPARE_ROWS = 3
_PANEL = 16  # new rows that stay in the second-level cache


@kernel
def extend(
    gram: Any, lower: Any, members: Any, ridge: Any, first: int, stop: int, left: int, right: int
) -> None:
    """Fill the factor's rows `first` to `stop` in its columns `left` to `right`.

    All that lies above and to the left must be there. Several rows at a time share its reading.
    """
    stride = lower.shape[1]
    for new in range(first, stop):
        source = gram[members[new]]
        row = lower[new]
        for i in range(left, new + 1 if new < right else right):
            row[i] = source[members[i]]
    for panel in range(first, stop, _PANEL):
        end = panel + _PANEL if panel + _PANEL < stop else stop
        for i in range(left, end if end < right else right):
            row = lower[i]
            for top in range(panel if i < panel else i, end, 4):
                known = four_dots(row, lower[top], stride, i)
                if top == i:
                    pivot = row[i] + ridge[members[i]] - known[0]
                    row[i] = (DAMPING + (pivot if pivot > 0.0 else 0.0)) ** 0.5
                inverse = 1.0 / row[i]
                for k in range(top == i, 4 if top + 4 < end else end - top):
                    lower[top + k, i] = (lower[top + k, i] - known[k]) * inverse


@kernel
def remove(lower: Any, members: Any, size: int, place: int, cosines: Any, sines: Any) -> None:
    """Take out the member at `place`: later rows move up, and rotations absorb its column."""
    for i in range(place, size - 1):
        source = lower[i + 1]
        target = lower[i]
        for k in range(place):
            target[k] = source[k]
        x = source[place]
        later = source[place + 1 :]
        moved = target[place:]
        c = cosines
        s = sines
        for k in range(i - place):
            moved[k] = c[k] * later[k] + s[k] * x
            x = c[k] * x - s[k] * later[k]
        target[i] = (source[i + 1] ** 2 + x * x) ** 0.5
        c[i - place] = source[i + 1] / target[i]
        s[i - place] = x / target[i]
        members[i] = members[i + 1]


@kernel
def solve(lower: Any, members: Any, size: int, right: Any, out: Any) -> float:
    """`out`, in the factor's order, solves the face's system. Returns its product with `right`."""
    product = 0.0
    for i in range(size):
        out[i] = (right[members[i]] - dot(lower[i], out, i)) / lower[i, i]
        product += out[i] * out[i]
    for i in range(size - 1, -1, -1):
        out[i] /= lower[i, i]
        add_multiple(out, -out[i], lower[i], i)
    return product


@kernel
def minimise(
    gram: Any,
    lower: Any,
    members: Any,
    ridge: Any,
    size: int,
    theta: Any,
    correlation: Any,
    l1: Any,
    l2: Any,
    positive: bool,
    work: Any,
) -> int:
    """Move `theta` to the minimum of its face, dropping coordinates that reach zero.

    Returns the new size. `correlation` is left out of date.
    """
    slope = work[0]
    step = work[1]
    overshoot = work[2]
    for i in range(size):
        j = members[i]
        slope[j] = correlation[j] - l2[j] * theta[j] - (l1[j] if theta[j] > 0.0 else -l1[j])
    while True:
        gain = solve(lower, members, size, slope, step)
        reach = 1.0
        blocker = -1
        for i in range(size):
            j = members[i]
            crosses = (theta[j] + step[i]) * theta[j] <= 0.0 and (positive or l1[j] > 0.0)
            overshoot[i] = theta[j] + step[i] if crosses else 0.0
            if crosses and -theta[j] / step[i] <= reach:
                reach = -theta[j] / step[i]
                blocker = i
        # Either stop at the first zero, or go all the way and clip: whichever ends lower.
        loss = 0.0
        for i in range(size):
            if overshoot[i] != 0.0:
                row = gram[members[i]]
                loss += overshoot[i] ** 2 * (ridge[members[i]] + DAMPING)
                for k in range(size):
                    if overshoot[k] != 0.0:
                        loss += overshoot[i] * overshoot[k] * row[members[k]]
        # On a singular face both are huge and nearly equal, and clipping would undo all progress.
        clip = loss <= 0.9 * (1.0 - reach) ** 2 * gain
        reach = 1.0 if clip else reach
        for i in range(size):
            j = members[i]
            stopped = i == blocker or (clip and overshoot[i] != 0.0)
            theta[j] = 0.0 if stopped else theta[j] + reach * step[i]
            slope[j] *= 1.0 - reach
        if blocker < 0:
            return size
        for i in range(size if clip else 0):
            if overshoot[i] != 0.0:
                add_multiple(slope, overshoot[i], gram[members[i]], len(theta))
        for i in range(size - 1, -1, -1):
            if theta[members[i]] == 0.0:
                ridge[members[i]] = -1.0
                remove(lower, members, size, i, step, overshoot)
                size -= 1
