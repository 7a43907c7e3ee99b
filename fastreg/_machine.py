"""What fastreg takes from the machine: one thread pool, a share of BLAS, and memory."""

import contextlib
import contextvars
import functools
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import joblib
import numba
import numpy as np
import psutil
from threadpoolctl import ThreadpoolController

from ._typing import Array
from .exceptions import MemoryLimitError

MAX_THREADS = 256
_SERIAL_BLAS_SIZE = 1500  # up to here LAPACK gains less from threads than their spinning costs
_SMALL_BYTES = 2**26
_PIECES = 64
_PIECE_ROWS = 2**16
_FEWER = "Use fewer columns or targets, or fewer rows at a time."
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
_OLDER_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


class _State:
    """All that a forked child must not inherit. Pool threads start only when needed."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fastreg")
        self.blas_lock = threading.Lock()


_state = _State()
_has_turn = contextvars.ContextVar("has_turn", default=False)  # at BLAS's limit


def _reset_in_child() -> None:
    global _state
    _state = _State()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_in_child)


@functools.cache
def _cores() -> int:
    return int(min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS))


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core this process may use, -2 all but one, and so on."""
    if n_jobs is None:
        n_jobs = -1
    return min(MAX_THREADS, n_jobs if n_jobs > 0 else max(1, _cores() + 1 + n_jobs))


def run_tasks[Item, Result](
    task: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    merge: Callable[[Item, Result], None] = lambda item, result: None,
) -> None:
    """Run `task` on each item, and `merge` the results one at a time in the items' order.

    The caller works too, so nested calls cannot deadlock and Ctrl-C is seen between tasks.
    """
    if threads == 1 or len(items) <= 1:
        for item in items:
            merge(item, task(item))
        return

    turn = threading.Condition()
    finished: dict[int, Result] = {}
    started = merged = 0
    failed = False

    def work() -> None:
        nonlocal started, merged, failed
        try:
            while True:
                with turn:
                    # Bounds the results that wait for a slow task.
                    turn.wait_for(lambda: failed or len(finished) < 2 * threads)
                    if failed or started == len(items):
                        return
                    index = started
                    started = started + 1
                result = task(items[index])
                with turn:
                    finished[index] = result
                    while merged in finished:
                        merge(items[merged], finished.pop(merged))
                        merged += 1
                    turn.notify_all()
        except BaseException:
            with turn:
                failed = True
                turn.notify_all()
            raise

    helpers = []
    with contextlib.suppress(RuntimeError):  # the interpreter is shutting down
        for _ in range(min(threads, len(items)) - 1):
            context = contextvars.copy_context()  # which holds any `np.errstate`
            helpers.append(_state.pool.submit(context.run, work))
    work()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


def map_tasks[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    results: list[Result] = []
    run_tasks(task, items, threads, lambda item, result: results.append(result))
    return results


def by_pieces[Result](task: Callable[[slice], Result], n: int, threads: int) -> list[Result]:
    """For light work on each of n rows. The pieces depend on n alone, and end on whole panels."""
    size = max(_PIECE_ROWS, -(-n // (_PIECES * 1024)) * 1024)
    if n <= size:
        return [task(slice(0, n))]
    return map_tasks(task, [slice(at, min(at + size, n)) for at in range(0, n, size)], threads)


def in_background[Item, Result](task: Callable[[Item], Result], item: Item) -> Future[Result]:
    return _state.pool.submit(task, item)


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def quiet_blas(size: int) -> Iterator[None]:
    """Keep BLAS on one thread for matrices of moderate `size`, whatever `n_jobs` is.

    Its workers spin after a call and would take cores from the pool. The limit is process-wide and
    only the thread that set it can lift it, so threads take turns. Tasks share their caller's turn.
    """
    if size > _SERIAL_BLAS_SIZE or _has_turn.get():
        yield
    else:
        with _state.blas_lock, _blas().limit(limits=1), _has_turn.set(True):
            yield


def _available_memory() -> int:
    """What the machine has free, within any cap on this process or its container."""
    process = psutil.Process()
    free = [psutil.virtual_memory().available]
    if psutil.LINUX and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        free.append(cap - process.memory_info().vms)
    for limit in (_CONTAINER_LIMIT, _OLDER_CONTAINER_LIMIT) if psutil.LINUX else ():
        with contextlib.suppress(OSError, ValueError):  # no container, or one without a limit
            used = process.memory_info()
            # The kernel takes back the pages of mapped files when it needs them.
            free.append(int(limit.read_text()) - (used.rss - used.shared))
    return max(0, min(free))


def require_memory(size: int, purpose: str, remedy: str = _FEWER) -> None:
    """Refuse a job that needs `size` bytes more than the machine has."""
    if size > _SMALL_BYTES and size > (available := _available_memory()):
        needed = min(size, 2**1000) / 2**30  # which a float still holds
        raise MemoryLimitError(
            f"{purpose} needs {needed:,.1f} GiB, but {available / 2**30:,.1f} GiB of memory "
            f"is available. {remedy}"
        )


def aligned(shape: tuple[int, ...]) -> Array:
    """An empty array that starts on a cache line."""
    size = math.prod(shape)
    room = np.empty(size + 8)
    skip = -room.ctypes.data // 8 % 8
    return room[skip : skip + size].reshape(shape)
