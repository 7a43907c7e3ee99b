"""Whole numbers for the texts of an Arrow column, from its `offsets` and its bytes."""

from typing import Any

import numpy as np

from .jit import kernel
from .simd import Pointer, minimum, traced

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SHORT = 7  # bytes that fit in a key beside their count


@traced(1)
def _word(data: Any, size: Any, at: Any, stop: Any) -> Any:
    """As the bits of a float: up to `_SHORT` bytes, and above them how many. `size` is over 7."""
    count = minimum(stop - at, _SHORT)
    base = minimum(at, size - 8)
    word = Pointer.at(data.address + base, np.int64)[0] >> ((at - base) * 8 & 63)
    mask = ((count * 0 + 1) << count * 8) - 1
    return ((word & mask) + (count << 56)).reinterpreted()


@kernel
def text_keys(offsets: Any, data: Any, keys: Any) -> bool:
    """Equal texts get equal keys. Returns whether all are short; else keys may be shared."""
    are_short = True
    for i in range(len(keys)):
        start = np.int64(offsets[i])
        stop = np.int64(offsets[i + 1])
        key = np.float64(_word(data, len(data), start, stop)).view(np.uint64)
        for at in range(start + _SHORT, stop, _SHORT):
            word = np.float64(_word(data, len(data), at, stop)).view(np.uint64)
            key *= _GOLDEN
            key = (key ^ key >> np.uint64(32)) + word
            are_short = False
        keys[i] = key
    return are_short


@kernel
def match_texts(offsets: Any, data: Any, codes: Any, known_offsets: Any, known: Any) -> bool:
    """Whether each text is the `known` one that its code stands for."""
    for i in range(len(codes)):
        start = np.int64(offsets[i])
        stop = np.int64(offsets[i + 1])
        other = np.int64(known_offsets[codes[i]])
        end = np.int64(known_offsets[codes[i] + 1])
        if end - other != stop - start:
            return False
        for k in range(0, stop - start, _SHORT):
            own = np.float64(_word(data, len(data), start + k, stop)).view(np.int64)
            if own != np.float64(_word(known, len(known), other + k, end)).view(np.int64):
                return False
    return True
