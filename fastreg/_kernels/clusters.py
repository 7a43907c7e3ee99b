"""Numbering labels, and sums over clusters and over moving windows."""

from typing import Any

import numpy as np

from .jit import kernel
from .simd import LANES, loop, traced, transpose, when
from .vectors import add_multiple

ADD, LOOK_UP, FINISH = range(3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def number_keys(keys: Any, slots: Any, seen: Any, count: int, mode: int, codes: Any) -> int:
    """Go on numbering int64 `keys` by first appearance. Returns the count, or -1 if `seen` is full.

    `slots` is a hash table that starts as zeros, whose length is a power of two and at least twice
    that of `seen`. LOOK_UP changes neither, and gives a new key -1; FINISH numbers only those.
    """
    mask = len(slots) - 1
    for i in range(len(keys)):
        if mode == FINISH and codes[i] >= 0:
            continue
        key = keys[i]
        if i and key == keys[i - 1]:
            codes[i] = codes[i - 1]
            continue
        mixed = np.uint64(key) * _GOLDEN
        slot = np.int64(((mixed ^ (mixed >> np.uint64(32))) * _GOLDEN) >> np.uint64(32)) & mask
        while slots[slot] and seen[slots[slot] - 1] != key:
            slot = (slot + 1) & mask
        if not slots[slot] and mode != LOOK_UP:
            if count == len(seen):
                return -1
            seen[count] = key
            count += 1
            slots[slot] = count
        codes[i] = slots[slot] - 1
    return count


@kernel
def mark_keys(keys: Any, least: int, start: int, marks: Any) -> None:
    """Give marks[key - least] one more than a row that has the key, unless it has one.

    Threads may share `marks`: any of their rows will do.
    """
    for i in range(len(keys)):
        own = np.uint64(keys[i] - least)
        if not marks[own]:
            marks[own] = start + i + 1


@kernel
def translate(keys: Any, least: int, table: Any, out: Any) -> None:
    for i in range(len(keys)):
        out[i] = table[np.uint64(keys[i] - least)]


@kernel
def find_firsts(codes: Any, firsts: Any) -> None:
    """Where each of the numbers that `number_keys` gave first appears."""
    found = 0
    for i in range(len(codes)):
        if codes[i] == found:
            firsts[found] = i
            found += 1
            if found == len(firsts):
                return


@kernel
def count_codes(codes: Any, bounds: Any) -> bool:
    """Fill zeroed `bounds` with where each code's rows would start if sorted; say if they are."""
    falls = 0
    for i in range(1, len(codes)):
        falls += codes[i] < codes[i - 1]
    for i in range(len(codes)):
        own = np.uint32(codes[i] + 1)
        bounds[own] = bounds[own] + 1 if falls else i + 1
    for k in range(1, len(bounds) if falls else 0):
        bounds[k] += bounds[k - 1]
    return falls == 0


@kernel
def sort_rows(codes: Any, start: int, places: Any, order: Any) -> None:
    """A stable counting sort of the rows from `start`, from each code's first place."""
    for i in range(len(codes)):
        own = np.uint32(codes[i])
        order[places[own]] = start + i
        places[own] += 1


@traced()
def _add_squares(block: Any, gap: Any, rows: Any, slots: Any, out: Any, width: Any) -> None:
    for top in loop(0, rows, LANES):
        for left in loop(0, width, LANES):
            square = transpose([block.load((left + j) * gap + top) for j in range(LANES)])
            for i, row in enumerate(square):
                with when(slots[top + i] >= 0):
                    target = out + (slots[top + i] * width + left)
                    target[0] = target.load() + row


@kernel
def add_to_slots(block: Any, rows: int, slots: Any, out: Any) -> None:
    """out[slots[i]] += block[:, i], unless the slot is negative.

    `out` is whole vectors wide, and `slots` is padded with negative numbers to whole vectors.
    """
    _add_squares(block, block.shape[1], rows, slots, out, out.shape[1])


@kernel
def add_to_own(block: Any, codes: Any, first: int, out: Any) -> None:
    """out[codes[i] - first] += block[i], for the rows whose code has a place there."""
    for i in range(len(codes)):
        own = np.uint64(codes[i] - first)
        if own < len(out):
            add_multiple(out[own], 1.0, block[i], out.shape[1])


@kernel
def add_rows(source: Any, places: Any, out: Any) -> None:
    """out[places[i]] += source[i]."""
    for i in range(len(places)):
        row = source[i]
        target = out[places[i]]
        for j in range(len(row)):
            target[j] += row[j]


@kernel
def window_sums(block: Any, rows: int, window: int, skip: int, out: Any) -> None:
    """out[t, i] = the sum of the `window` entries of block[t, :rows] that end at skip + i."""
    for t in range(len(out)):
        run = block[t]
        total = 0.0
        for i in range(skip + out.shape[1]):
            entering = run[i] if i < rows else 0.0
            total += entering - (run[i - window] if 0 <= i - window < rows else 0.0)
            if i >= skip:
                out[t, i - skip] = total
