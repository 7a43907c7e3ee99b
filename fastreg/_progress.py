"""A progress bar that threads share, and that appears only when a job turns out to be long."""

import sys
import threading
import time
from typing import Any

_PATIENCE = 3.0  # seconds


class Abandoned(Exception):
    """Ends a helper thread's task after its caller has left, as on Ctrl-C."""


class Progress:
    """`verbose` is True to show the bar at once, False never to, and None after a wait."""

    def __init__(self, total: int | None, unit: str, verbose: bool | None, title: str = "") -> None:
        self._options = {"total": total, "unit": unit, "desc": title, "unit_scale": bool(title)}
        self._done = 0.0
        self._verbose = bool(verbose)
        wait = _PATIENCE if verbose is None else 0.0 if verbose else float("inf")
        self._due = time.monotonic() + wait
        self._lock = threading.Lock()
        self._closed = False
        self._bar: Any = None

    def _is_due(self) -> bool:
        """A job that is over may only have waited for the compiler."""
        is_over = self._done == self._options["total"]
        return time.monotonic() >= self._due and (self._verbose or not is_over)

    def advance(self, amount: float) -> None:
        with self._lock:
            if self._closed:
                raise Abandoned
            self._done += amount
            if self._bar is not None:
                self._bar.update(round(self._done) - self._bar.n)
            elif self._is_due() and sys.stderr is not None:  # as under pythonw
                from tqdm import tqdm

                class Bar(tqdm):
                    monitor_interval = 0  # its monitor is a thread that would outlive the job

                self._bar = Bar(initial=round(self._done), **self._options)

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._closed = True
            if self._bar is not None:
                self._bar.close()
