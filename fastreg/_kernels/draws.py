"""Random resamples. Each draw is a hash of its resample's key and its place, so it has no state.

Results have shape (tiles, rows, resamples in a tile), and `keys` has shape (tiles, resamples).
"""

import math
from typing import Any

import numpy as np

from .jit import kernel

SPAN = 2048  # units that one binomial share of a resample's draws is spread over

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
# The distribution function at mean one, up to a count whose chance is below 1e-13.
_POISSON_STEPS = np.cumsum([math.exp(-1) / math.factorial(k) for k in range(15)])
_HALF = np.uint64(32)
_LOWER = np.uint64(2**32 - 1)


@kernel
def random_bits(key: Any, place: int) -> Any:
    """Output number `place` of the SplitMix64 generator that starts at `key`."""
    z = key + np.uint64(place + 1) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * _FIRST
    z = (z ^ (z >> np.uint64(27))) * _SECOND
    return z ^ (z >> np.uint64(31))


@kernel
def _uniform(bits: Any) -> float:
    return np.int64(bits >> np.uint64(11)) * 2.0**-53


@kernel
def binomial(n: float, p: float, u: float) -> float:
    """A binomial draw from the uniform `u`, by inversion outwards from the mode."""
    if p >= 1.0:
        return n
    odds = p / (1.0 - p)
    start = 0.0
    log_pmf = n * math.log1p(-p)
    if log_pmf < -16.0:  # otherwise zero is near enough to the mode
        start = np.floor((n + 1.0) * p)
        log_pmf += start * math.log(odds) + math.lgamma(n + 1.0)
        log_pmf -= math.lgamma(start + 1.0) + math.lgamma(n - start + 1.0)
    above = below = math.exp(log_pmf)
    high = low = start
    u -= above
    while u > 0.0 and above + below > 1e-18:
        above *= (n - high) * odds / (high + 1.0)
        high += 1.0
        u -= above
        if u <= 0.0:
            return high
        below *= low / ((n - low + 1.0) * odds)
        low -= 1.0
        u -= below
        if u <= 0.0:
            return low
    return start


@kernel
def poisson(mean: float, u: float) -> float:
    """As `binomial`."""
    high = low = np.floor(mean)
    above = below = math.exp(high * math.log(mean) - mean - math.lgamma(high + 1.0))
    u -= above
    while u > 0.0 and above + below > 1e-18:
        high += 1.0
        above *= mean / high
        u -= above
        if u <= 0.0:
            return high
        below *= low / mean
        low -= 1.0
        u -= below
        if u <= 0.0:
            return low
    return np.floor(mean)


@kernel
def draw_poisson(keys: Any, units: Any, copies: Any, out: Any) -> None:
    """A Poisson count of mean one for each row's unit, or the mean of those of its `copies`."""
    for tile in range(len(keys)):
        own = keys[tile]
        target = out[tile]
        for i in range(len(units)):
            unit = units[i]
            if len(copies) and copies[i] > 1.0:
                for lane in range(len(own)):
                    u = _uniform(random_bits(own[lane], unit))
                    target[i, lane] = poisson(copies[i], u) / copies[i]
            else:
                for lane in range(len(own)):
                    u = _uniform(random_bits(own[lane], unit))
                    count = 0.0
                    for step in _POISSON_STEPS:
                        count += 1.0 if u > step else 0.0
                    target[i, lane] = count


@kernel
def count_draws(keys: Any, first: int, length: int, units: int, left: Any, out: Any) -> None:
    """How often each of `length` units from `first` is drawn, into the bytes out[:, :length].

    `left` holds the draws that earlier spans have not taken. A count above 255 has a chance of
    1e-500.
    """
    size = np.uint64(length)
    lanes = np.uint64(keys.shape[1])
    for tile in range(len(keys)):
        counts = out[tile].reshape(-1)
        for i in range(length * keys.shape[1]):
            counts[i] = 0
        for lane in range(keys.shape[1]):
            key = random_bits(keys[tile, lane], first)
            own = np.uint64(lane)
            draws = binomial(left[tile, lane], length / (units - first), _uniform(key))
            left[tile, lane] -= draws
            for pair in range(int(draws) >> 1):
                bits = random_bits(key, pair)
                counts[(((bits >> _HALF) * size) >> _HALF) * lanes + own] += 1
                counts[(((bits & _LOWER) * size) >> _HALF) * lanes + own] += 1
            if int(draws) & 1:
                counts[(((random_bits(key, -2) >> _HALF) * size) >> _HALF) * lanes + own] += 1


@kernel
def spread_counts(counts: Any, units: Any, out: Any) -> None:
    """Give each row the count of its unit."""
    for tile in range(len(out)):
        source = counts[tile]
        target = out[tile]
        for i in range(len(units)):
            unit = np.uint64(units[i])
            for lane in range(out.shape[2]):
                target[i, lane] = source[unit, lane]


@kernel
def share_draws(keys: Any, first: int, copies: Any, remaining: float, left: Any, out: Any) -> None:
    """Draws for each copy of rows that stand for several, of `remaining` copies in all."""
    for i in range(len(copies)):
        for tile in range(len(keys)):
            for lane in range(keys.shape[1]):
                u = _uniform(random_bits(keys[tile, lane], first + i))
                draws = binomial(left[tile, lane], copies[i] / remaining, u)
                left[tile, lane] -= draws
                out[tile, i, lane] = draws / copies[i]
        remaining -= copies[i]


@kernel
def draw_signs(keys: Any, units: Any, copies: Any, out: Any) -> None:
    """A random sign for each row's unit, or the mean of one for each of its `copies`."""
    for tile in range(len(keys)):
        own = keys[tile]
        target = out[tile]
        for i in range(len(units)):
            unit = units[i]
            if len(copies) and copies[i] > 1.0:
                for lane in range(len(own)):
                    heads = binomial(copies[i], 0.5, _uniform(random_bits(own[lane], unit)))
                    target[i, lane] = 2.0 * heads / copies[i] - 1.0
            else:
                for lane in range(len(own)):
                    target[i, lane] = 1.0 if np.int64(random_bits(own[lane], unit)) < 0 else -1.0


@kernel
def draw_residuals(keys: Any, units: Any, places: Any, pool: Any, out: Any) -> None:
    """For each row, the entry at its place in a row of `pool` that its unit draws."""
    for tile in range(len(keys)):
        own = keys[tile]
        target = out[tile]
        for i in range(len(units)):
            unit = units[i]
            place = places[i]
            for lane in range(len(own)):
                pick = np.uint64(_uniform(random_bits(own[lane], unit)) * len(pool))
                target[i, lane] = pool[pick, place]
