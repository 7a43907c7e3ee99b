"""The one compile policy, and a disk cache that cannot serve stale or crossed code.

Numba's own cache ignores changes to callees in other files, and two processes that compile
different signatures at once can swap their files. Here a file's name is a hash of all that its
code depends on. This is the only module that uses Numba's private cache classes.
"""

import contextlib
import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from importlib import resources
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile, NullCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

# Stated for every kernel, since a callee without them inherits its first caller's.
# Fast-math would erase compensated sums and NaN checks.
_POLICY = {"fastmath": False, "error_model": "numpy"}


@functools.cache
def source_digest(package: str) -> str:
    """A hash of the modules in one folder."""
    files = sorted(resources.files(package).iterdir(), key=lambda file: file.name)
    sources = (file.read_bytes() for file in files if file.name.endswith((".py", ".pyc")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


_SOURCES = source_digest(__package__)
_callbacks: list[Any] = []

# A full disk or a damaged file costs a compilation, never the user's fit.
_CACHE_FAULTS = (OSError, EOFError, pickle.UnpicklingError)


class _HashedCache(FunctionCache):
    """One file for each combination of sources, signature, CPU and compiler."""

    def _index_key(self, sig: Any, codegen: Any) -> str:
        versions = (numba.__version__, llvmlite.__version__, numba.config.BOUNDSCHECK)
        facts = (_SOURCES, str(sig), codegen.magic_tuple(), versions)
        key = hashlib.sha256(repr(facts).encode()).hexdigest()[:24]
        # Numba holds its compiler lock from here until it has used the file.
        name = f"{self._impl.filename_base}.{key}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, _SOURCES)
        return key

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load all that it knows how to compile, which takes a quarter second.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
        return None

    def _guard_against_spurious_io_errors(self) -> contextlib.suppress:
        return contextlib.suppress(*_CACHE_FAULTS)


def _cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _HashedCache(function)
    except RuntimeError:  # no folder is writable
        return NullCache()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` at its first call, to run without the GIL."""
    dispatcher: Any = numba.njit(nogil=True, no_cfunc_wrapper=True, **_POLICY)(function)
    dispatcher._cache = _cache_for(function)
    return dispatcher


def callback(function: Callable[..., Any], name: str, arguments: tuple[Any, ...]) -> Any:
    """Compile `function` now, for kernels to call through its `address`.

    Closures from one factory need a `name` each, or they would share a cache file.
    """
    function.__qualname__ = name
    compiled = CFunc(function, (arguments, numba.void), locals={}, options=dict(_POLICY))
    compiled._cache = _cache_for(function)
    compiled.compile()
    _callbacks.append(compiled)  # threads that race to compile may each hand out an address
    return compiled


if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody releases.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=lambda: global_compiler_lock._lock._at_fork_reinit(),
    )
