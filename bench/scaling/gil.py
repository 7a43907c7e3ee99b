"""The share of a thread's time that holds the GIL, sampled by a timer's signal."""

import contextlib
import ctypes
import signal

import numba
import numpy as np

_INTERVAL = 2.5e-4  # seconds
_holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", ctypes.pythonapi))
_COUNTS = np.zeros(2, np.int64)  # samples without the GIL, and with it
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
        yield _COUNTS
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
