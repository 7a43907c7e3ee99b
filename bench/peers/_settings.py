"""A named way to call a contender."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple


class Setting(NamedTuple):
    name: str
    call: Callable
    ladder: str | None = None  # see `ladder`
    threads: int | None = None  # of BLAS; by default all


def ladder(name, fit, keyword, values):
    """Settings that each do the work of the one before and more, such as falling tolerances.

    The race climbs until one is accurate or is stopped, since the rest can only be slower.
    """
    for value in values:
        title = ", ".join(filter(None, [name, f"{keyword}={value:g}"]))
        yield Setting(title, partial(fit, **{keyword: value}), name or keyword)


def on_one_thread(settings):
    for name, call, steps, _ in settings:
        yield Setting(f"{name}, 1 BLAS thread", call, steps and f"{steps}, 1 BLAS thread", 1)


def on_one_thread_and_all(settings):
    """BLAS's threads can cost more than they give, above all where they fight with OpenMP's."""
    settings = list(settings)
    return [*on_one_thread(settings), *settings]
