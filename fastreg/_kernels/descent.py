"""Coordinate descent on a Gram matrix, accelerated by Newton steps on the face it finds."""

import math
from typing import Any

from . import face
from .jit import kernel
from .penalty import CORRELATION_NOISE, HUGE, duality_gap, minimiser
from .vectors import add_multiple, dot

SIZE, CREDIT, STEPS, GAP, WANTED, ASKED, STOP, POLISHED = STATE = range(8)
NOTHING, CORRELATIONS, PROJECTIONS = range(3)  # what the caller is ASKED for
SHARED_WORK = 2**19  # multiply-adds that are worth the caller's threads

_CALL_WORK = 2.0**29  # multiply-adds in one call, so that Ctrl-C is answered
_FEW_COLUMNS = 64  # with more, the face changes between most alphas
_EXACT = 1e-13
_STEADY_PIVOT = 0.03  # keeps the damping's share under 1e-10


@kernel
def correlate(gram: Any, target: Any, theta: Any, left: int, right: int, out: Any) -> None:
    """The products of the columns from `left` to `right` with the residual."""
    for j in range(left, right):
        out[j] = target[j]
    own = out[left:]
    for j in range(len(theta)):
        if theta[j] != 0.0:
            add_multiple(own, -theta[j], gram[j, left:], right - left)


@kernel
def descend(
    gram: Any,
    target: Any,
    theta: Any,
    l1: Any,
    l2: Any,
    positive: bool,
    tolerance: float,
    most_steps: int,
    lower: Any,
    members: Any,
    ridge: Any,
    work: Any,
    state: Any,
) -> bool:
    """Improve `theta` until its gap is within `tolerance`. Returns False if it must be resumed.

    Sweeps earn credit, and the face's factor is brought up to date once the credit pays for it.
    So neither method can cost much more than the better one. state[WANTED] asks for a larger
    `lower`. state[ASKED] asks for the CORRELATIONS in work[3], or for the PROJECTIONS: the first
    SIZE columns of the factor's rows from SIZE to STOP.
    """
    m = len(theta)
    size = int(state[SIZE])
    correlation = work[3]
    spent = 0.0
    current = False
    served = state[ASKED]
    state[ASKED] = NOTHING
    polished = served == CORRELATIONS and state[POLISHED] > 0.0
    stop = int(state[STOP]) if served == PROJECTIONS else -1
    while True:
        if stop >= 0:  # a Newton step is due on so many members
            left = size if served == PROJECTIONS else 0
            face.extend(gram, lower, members, ridge, size, stop, left, stop)
            size = face.minimise(
                gram, lower, members, ridge, stop, theta, correlation, l1, l2, positive, work
            )
            spent += (1 + stop - size) * stop * stop
            stop = -1
            current = False
            polished = True
        active = 0
        missing = 0
        norm = 1.0
        stale = False
        unsafe = False
        for j in range(m):
            active += theta[j] != 0.0
            missing += theta[j] != 0.0 and ridge[j] < 0.0
            norm += abs(theta[j])
            stale |= ridge[j] > l2[j]  # a larger ridge only damps the step
            unsafe |= 0.0 <= ridge[j] < l2[j]
        state[SIZE] = size
        if not current and served != CORRELATIONS:
            if active * m > SHARED_WORK:
                state[ASKED] = CORRELATIONS
                state[POLISHED] = polished
                return False
            correlate(gram, target, theta, m - m, m, correlation)  # a literal would compile again
        served = NOTHING
        residual = 1.0 - dot(theta, target, m) - dot(theta, correlation, m)
        state[GAP] = duality_gap(theta, correlation[:m], l1, l2, positive, residual)
        # Multiply-adds that stay in cache count for a quarter.
        refactoring = active**3 / 24.0
        updating = refactoring if unsafe else (active**3 - (active - missing) ** 3) / 24.0
        newton = updating <= state[CREDIT] + 8.0 * active * m
        met = state[GAP] <= tolerance and (polished or not newton)
        if (met and not current) or state[STEPS] >= most_steps:
            return True
        if met:  # confirm it on fresh correlations
            current = False
            continue
        if spent > _CALL_WORK:
            return False
        state[STEPS] += 1

        for j in range(m):
            if theta[j] == 0.0 or not newton:
                new = minimiser(
                    theta[j], correlation[j], l1[j], l2[j], positive, CORRELATION_NOISE * norm
                )
                if new != theta[j]:
                    add_multiple(correlation, theta[j] - new, gram[j], m)
                    active += theta[j] == 0.0
                    theta[j] = new
        spent += active * m + m
        state[CREDIT] += active * m
        afresh = unsafe or (stale and state[CREDIT] >= refactoring)
        updating = (active**3 - (0 if afresh else size) ** 3) / 24.0
        current = True
        polished = False
        if not newton or updating > 2 * state[CREDIT] + 16.0 * active * m:
            continue
        if active + face.SPARE_ROWS > len(lower):
            state[WANTED] = active
            return False

        for i in range(size - 1, -1, -1):
            if afresh or theta[members[i]] == 0.0:
                ridge[members[i]] = -1.0
                face.remove(lower, members, size, i, work[0], work[1])
                size -= 1
        stop = size
        for j in range(m):
            if theta[j] != 0.0 and ridge[j] < 0.0:
                members[stop] = j
                ridge[j] = l2[j]
                stop += 1
        spent += 4 * updating
        state[CREDIT] = 0.0 if afresh else state[CREDIT]
        if stop - size > 4 and (stop - size) * size * size > 8 * SHARED_WORK:
            state[ASKED] = PROJECTIONS
            state[SIZE] = size
            state[STOP] = stop
            return False


@kernel
def guess(thetas: Any, alphas: Any, i: int) -> None:
    """A Lasso path is linear in alpha between the points where a coefficient meets zero."""
    step = alphas[i - 1] - alphas[i]
    before = alphas[i - 2] - alphas[i - 1]
    reach = step / before if i >= 2 and 0 < step <= 2 * before else 0.0
    for j in range(thetas.shape[1]):
        last = thetas[i - 1, j]
        new = last + (last - thetas[i - 2, j]) * reach
        thetas[i, j] = new if new * last > 0 else 0.0


@kernel
def _straight_stretch(
    gram: Any, theta: Any, units: Any, alpha: float, positive: bool, factor: Any, work: Any
) -> float:
    """How far alpha can fall before the Lasso's face changes, as in least angle regression.

    work[0] takes each coefficient's gain for a fall of one. Any other penalty gives zero.
    """
    lower, members, size = factor
    gain, step, pull, correlation = work[0], work[1], work[2], work[3]
    m = len(theta)
    active = 0
    for j in range(m):
        if units[1, j] or alpha * units[0, j] >= HUGE:
            return 0.0
        active += theta[j] != 0.0
        pull[j] = math.copysign(units[0, j], theta[j])
    for i in range(size):
        if theta[members[i]] == 0.0 or lower[i, i] < _STEADY_PIVOT:
            return 0.0
    if active != size:
        return 0.0
    face.solve(lower, members, size, pull, step)
    for j in range(m):
        gain[j] = pull[j] = 0.0
    for i in range(size):
        gain[members[i]] = step[i]
        add_multiple(pull, step[i], gram[members[i]], m)
    fall = alpha
    for j in range(m):
        if (theta[j] + fall * gain[j]) * theta[j] < 0.0:
            fall = -theta[j] / gain[j]
        for sign in (1.0, 1.0 if positive else -1.0):
            room = alpha * units[0, j] - sign * correlation[j]
            rate = units[0, j] - sign * pull[j]
            if theta[j] == 0.0 and rate * fall > room:
                fall = room / rate if room > 0.0 else 0.0
    return fall


@kernel
def follow(
    gram: Any,
    target: Any,
    thetas: Any,
    units: Any,
    alphas: Any,
    first: int,
    positive: bool,
    tolerance: float,
    most_steps: int,
    lower: Any,
    members: Any,
    ridge: Any,
    work: Any,
    state: Any,
    penalty: Any,
    results: Any,
) -> int:
    """`descend` for each alpha from `first`, which has its guess. Returns the one to resume at.

    `units` holds l1 and l2 for an alpha of one, and `results` takes each gap and count of steps.
    """
    m = thetas.shape[1]
    spent = 0.0
    i = first
    while i < len(alphas):
        for j in range(m):
            l1 = alphas[i] * units[0, j]
            l2 = alphas[i] * units[1, j]
            penalty[0, j] = l1 if l1 < HUGE else HUGE
            penalty[1, j] = l2 if l2 < HUGE else HUGE
        if spent > _CALL_WORK or not descend(
            gram,
            target,
            thetas[i],
            penalty[0],
            penalty[1],
            positive,
            tolerance,
            most_steps,
            lower,
            members,
            ridge,
            work,
            state,
        ):
            return i
        results[0, i] = state[GAP]
        results[1, i] = state[STEPS]
        spent = spent + (1 + state[STEPS]) * m * m
        state[STEPS] = 0
        solved = i
        i = i + 1
        if i + 1 < len(alphas) and m <= _FEW_COLUMNS and state[GAP] < _EXACT:
            factor = lower, members, int(state[SIZE])
            theta = thetas[solved]
            stretch = _straight_stretch(gram, theta, units, alphas[solved], positive, factor, work)
            while i + 1 < len(alphas) and 0.0 < alphas[solved] - alphas[i] < stretch:
                for j in range(m):
                    thetas[i, j] = theta[j] + (alphas[solved] - alphas[i]) * work[0, j]
                results[0, i] = state[GAP]
                results[1, i] = 0.0
                i = i + 1
        if i < len(alphas):
            guess(thetas, alphas, i)
    return len(alphas)
