"""Compiled counters: of the time that holds the GIL, and of the bytes that kernels read."""

import contextlib
import ctypes
import functools
import signal
from unittest import mock

import numba
import numpy as np

from fastreg._kernels import pack

_INTERVAL = 2.5e-4  # seconds
_holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
_COUNTS = np.zeros(3, np.int64)  # samples without the GIL, those with it, and bytes
_ADDRESS = _COUNTS.ctypes.data


@numba.extending.intrinsic
def _pointer(context, address):
    kind = numba.types.CPointer(numba.int64)
    return kind(address), lambda c, b, _, x: b.inttoptr(x[0], c.get_value_type(kind))


@numba.cfunc("void(int32)")
def _sample(number):
    """Python's own handlers run only under the GIL, so this one is compiled."""
    _pointer(np.int64(_ADDRESS))[_holds_gil()] += 1


@contextlib.contextmanager
def sampling():
    """Yields the counts of samples without the GIL and with it, which keep growing."""
    ctypes.CDLL(None).signal(int(signal.SIGALRM), ctypes.c_void_p(_sample.address))
    signal.setitimer(signal.ITIMER_REAL, _INTERVAL, _INTERVAL)
    try:
        yield _COUNTS[:2]
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


@functools.cache
def _counting_reader(dtype, paired, reader=pack.reader):
    read = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 8)(reader(dtype, paired).address)
    size = dtype.itemsize * (1 + paired)

    @numba.cfunc(numba.void(*[numba.int64] * 8))
    def count(line, start, rows, shift, scale, high, low, stride):
        fields = _pointer(line)
        if fields[pack.ROW_STRIDE]:
            _pointer(np.int64(_ADDRESS))[2] += rows * fields[pack.WIDTH] * size
        read(line, start, rows, shift, scale, high, low, stride)

    return count


def bytes_read(call):
    """From dense columns, by a call that takes one thread."""
    _COUNTS[2] = 0
    with mock.patch.object(pack, "reader", _counting_reader):
        call()
    return int(_COUNTS[2])
