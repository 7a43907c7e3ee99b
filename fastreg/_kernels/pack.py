"""Packing: the only step that knows the input's dtype and memory layout.

A panel holds a block of rows as float64, one contiguous run for each column. A layout lists where
the columns lie, with one line of `FIELDS` for each group that shares a dtype and strides. Kernels
call a group's reader through its address, so they compile once for all inputs.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from . import extended
from .jit import callback, kernel
from .simd import (
    LANES,
    Pointer,
    Variable,
    call_address,
    from_lanes,
    loop,
    multiply_add,
    select,
    splat,
    traced,
    transpose,
    when,
)

READER, ADDRESS, ROW_STRIDE, COLUMN_STRIDE, LOW_OFFSET, WIDTH = FIELDS = range(6)

LINE = 8  # doubles in a cache line; runs are padded with zeros to a whole number of lines
DEPTH = 256  # rows in a panel
STRIDE = DEPTH + LINE  # the gap spreads the columns over the cache's sets
_AHEAD = 12


def _emit_reader(dtype: np.dtype[Any], paired: bool, exact: bool, *arguments: Any) -> None:
    """Emit loops that write source * scale - shift, with its low part if `exact`."""
    line_address, start, rows, *addresses, stride = arguments
    shift, scale, high, low = map(Pointer.at, addresses)
    line = Pointer.at(line_address, np.int64)
    _, source, row_stride, column_stride, low_offset, width = (line[field] for field in FIELDS)
    source += start * row_stride

    def fetch(load: Callable[[Any], Any], i: Any, j: Any) -> list[Any]:
        address = source + i * row_stride + j * column_stride
        return [load(address), load(address + low_offset)] if paired else [load(address)]

    def prefetch(i: Any, j: Any) -> None:
        Pointer.at(source + i * row_stride + j * column_stride).prefetch()

    def scalar(address: Any) -> Any:
        return Pointer.at(address, dtype)[0]

    def contiguous(address: Any) -> Any:
        return Pointer.at(address, dtype).load()

    def widened(address: Any) -> Any:
        """Vectors of narrow numbers are slow to transpose."""
        raw = contiguous(address)
        return raw.to_double(dtype.kind == "i") if dtype.itemsize < 4 else raw

    def strided(address: Any) -> Any:
        return from_lanes([scalar(address + lane * row_stride) for lane in range(LANES)])

    def repeated(address: Any) -> Any:
        return splat(scalar(address))

    def put(i: Any, j: Any, factor: Any, centre: Any, raw: Any, rest: Any = None) -> None:
        if dtype.kind != "f" and dtype.itemsize == 8:  # may not fit a float64
            upper, lower = raw.words()
            upper = upper.to_double(dtype.kind == "i") * 2.0**32
            value, rest = extended.normalise(upper, lower.to_double(signed=False))
        else:
            value = raw.to_double(dtype.kind == "i")
        if dtype.kind == "b":  # any byte but zero is true
            value = select(value > 0.0, value * 0.0 + 1.0, value)
        at = j * stride + i
        if not exact:
            value = multiply_add(value, factor, -centre)
            high[at] = value if rest is None else multiply_add(rest, factor, value)
        elif rest is None:
            high[at], low[at] = extended.two_sum(value * factor, -centre)
        else:
            high[at], low[at] = extended.add(value * factor, rest * factor, -centre, 0.0)

    def by_column(load: Callable[[Any], Any], start: Any, stop: Any, step: int) -> None:
        for j in loop(0, width):
            factor = scale[j]
            centre = shift[j]
            for top in loop(start, stop, LINE if load is contiguous else step):
                if load is contiguous:
                    prefetch(top + rows, j)
                for down in range(0, LINE if load is contiguous else step, step):
                    put(top + down, j, factor, centre, *fetch(load, top + down, j))

    whole = rows & -LINE
    by_rows = column_stride.equals(dtype.itemsize) & (width >= LANES)
    with when(by_rows):
        for top in loop(0, whole, LINE):
            for left in loop(0, width, LANES):
                j = select(left + LANES > width, width - LANES, left)  # the last square overlaps
                for i in (top + down for down in range(0, LINE, LANES)):
                    square = [fetch(widened, i + lane, j) for lane in range(LANES)]
                    for lane in range(LANES):
                        prefetch(i + lane + 2 * LINE, j)
                    columns = map(transpose, zip(*square, strict=True))
                    for lane, raw in enumerate(zip(*columns, strict=True)):
                        put(i, j + lane, scale[j + lane], shift[j + lane], *raw)
    with when(by_rows.equals(0)):
        by_columns = row_stride.equals(dtype.itemsize)
        with when(by_columns):
            by_column(contiguous, 0, whole, LANES)
        with when(row_stride.equals(0)):
            by_column(repeated, 0, whole, LANES)
        with when(by_columns.equals(0) & row_stride.equals(0).equals(0)):
            by_column(strided, 0, whole, LANES)
    with when(whole < rows):
        for j in loop(0, width):
            for target in (high, low) if exact else (high,):
                target[j * stride + whole] = splat(0.0, LINE)
        by_column(scalar, whole, rows, 1)


@functools.cache
def reader(dtype: np.dtype[Any], paired: bool) -> Any:
    """The compiled reader for `dtype`, or for double-double numbers if `paired`."""

    @traced()
    def emit(
        line: Any, start: Any, rows: Any, shift: Any, scale: Any, high: Any, low: Any, stride: Any
    ) -> None:
        for exact in (False, True):
            with when((low > 0).equals(exact)):
                _emit_reader(
                    dtype, paired, exact, line, start, rows, shift, scale, high, low, stride
                )

    def read(
        line: int, start: int, rows: int, shift: int, scale: int, high: int, low: int, stride: int
    ) -> None:
        emit(line, start, rows, shift, scale, high, low, stride)

    return callback(read, f"read_{dtype.name}_{int(paired)}", (numba.int64,) * 8)


def _groups(layout: Any, groups: Any) -> Any:
    """Loop over a layout: each group's line and the index of its first column."""
    column = Variable(groups * 0)
    for group in loop(0, groups):
        line = layout + group * len(FIELDS)
        yield line, column.value
        column.value += line[WIDTH]


@traced()
def pack(
    layout: Any,
    groups: Any,
    start: Any,
    rows: Any,
    shift: Any,
    scale: Any,
    panel: Any,
    stride: Any,
    low: Any,
) -> None:
    """Fill `panel` with value * scale - shift for `rows` rows from `start`.

    Unless `low` is 0, what rounding lost goes that many elements further on.
    """
    for line, j in _groups(layout, groups):
        high = panel + j * stride
        rest = select(low > 0, (high + low).address, 0)
        call_address(line[READER], line, start, rows, shift + j, scale + j, high, rest, stride)


@kernel
def select_columns(layout: Any, first: int, stop: int, out: Any) -> int:
    """Make `out` begin with the layout of those columns. Returns its number of groups."""
    count = left = 0
    for line in layout:
        start = first if first > left else left
        end = stop if stop < left + line[WIDTH] else left + line[WIDTH]
        if start < end:
            for field in range(len(line)):
                out[count, field] = line[field]
            out[count, ADDRESS] += (start - left) * line[COLUMN_STRIDE]
            out[count, WIDTH] = end - start
            count += 1
        left += line[WIDTH]
    return count


@traced()
def locate(layout: Any, groups: Any, start: Any, addresses: Any) -> None:
    """Where the panel from row `start` lies: one run of DEPTH doubles for each column."""
    for line, first in _groups(layout, groups):
        across = line[COLUMN_STRIDE]
        down = line[ROW_STRIDE]
        step = select(down.equals(across * line[WIDTH]), across * DEPTH, across)
        for j in loop(0, line[WIDTH]):
            addresses[first + j] = line[ADDRESS] + start * down + j * step


@traced()
def weigh(
    panel: Any, width: Any, rows: Any, low: Any, weights: Any, scale: Any, roots: Any
) -> None:
    """Multiply each row of a panel by the root of `scale` times its weight at address `weights`.

    Rows of weight zero become zero, whatever they held. `roots` is room for 2 * DEPTH doubles.
    """
    source = Pointer.at(weights)
    whole = rows & -LINE
    for i in loop(0, whole, LANES):
        roots[i] = source.load(i)
    with when(whole < rows):
        roots[whole] = splat(0.0, LINE)
        for i in loop(whole, rows):
            roots[i] = source[i]
    for i in loop(0, rows, LANES):
        roots[i], roots[i + DEPTH] = extended.root(roots.load(i) * scale, 0.0)
    for exact in (False, True):
        with when((low > 0).equals(exact)):
            for j in loop(0, width):
                column = panel + j * STRIDE
                for i in loop(0, rows, LANES):
                    factor = roots.load(i)
                    if exact:
                        high, rest = extended.multiply(
                            column.load(i), column.load(i + low), factor, roots.load(i + DEPTH)
                        )
                        column[i + low] = select(factor > 0.0, rest, 0.0)
                    else:
                        high = column.load(i) * factor
                    column[i] = select(factor > 0.0, high, 0.0)


@traced(1)
def misalignment(array: Any) -> Any:
    """How many doubles to skip to reach a cache line."""
    return (((0 - array.address) & 63) / 8).to_double()


@kernel
def read_rows(layout: Any, rows: int, shift: Any, scale: Any, out: Any, start: int) -> None:
    """Pack `rows` rows into out[:, :, start:]; `out` has one layer, or two for low parts."""
    layers, width, stride = out.shape
    low = (layers - 1) * width * stride
    pack(layout, len(layout), 0, rows, shift, scale, out[0, 0, start:], stride, low)


@traced()
def _prefetch(at: Any, length: Any) -> None:
    for k in loop(0, length + LINE - 1, LINE):
        (at + k).prefetch()


@kernel
def put_rows(rows: Any, places: Any, out: Any) -> None:
    """out[places] = rows, for 64-bit items. It asks for each place some rows ahead."""
    for i in range(len(places)):
        _prefetch(out[places[i + _AHEAD if i + _AHEAD < len(places) else i]], out.shape[1])
        target = out[places[i]]
        for j in range(len(target)):
            target[j] = rows[i, j]


@kernel
def pick_rows(columns: Any, rows: Any, out: Any) -> None:
    """columns.take(rows, axis=1), with twice as many cache misses under way as NumPy has."""
    for j in range(len(out)):
        source = columns[j]
        target = out[j]
        for i in range(len(rows)):
            target[i] = source[np.uint64(rows[i])]
