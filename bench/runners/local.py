"""Run each setting of a peer in a fork of this process."""

import contextlib
import importlib

from scipy import sparse

from .. import timing
from ..references.likelihood import terms_of
from ..rules import OURS


def working_memory(data):
    """Bytes for two copies of X, and some more."""
    X = data.X
    return 2 * (12 * X.nnz if sparse.issparse(X) else 8 * X.size) + 2**26


def _blas_threads(count):
    if count is None:
        return contextlib.nullcontext()
    from threadpoolctl import threadpool_limits

    return threadpool_limits(count, "blas")


class Local:
    def __init__(self, peer):
        self.peer = peer

    def start(self, job):
        self.job, self.miniature = job, job.miniature()
        try:
            for library in self.peer.libraries:
                importlib.import_module(library)
        except ImportError as error:
            return "missing", str(error)
        if self.peer.compiles:
            for setting in self.peer.settings(job, self.miniature).values():
                setting.call()
        return timing.in_child(self._names)

    def _names(self):
        settings = self.peer.settings(self.job, self.miniature).values()
        return [(setting.name, setting.ladder) for setting in settings]

    def load(self, data, judge):
        """Without a judge, `run` gives the result in place of its digits."""
        self.data, self.judge = data, judge

    def run(self, name, fastest, limit):
        return timing.in_child(self._measure, name, fastest, limit)

    def _measure(self, name, fastest, limit):
        timing.reserve_memory(working_memory(self.data))
        settings = self.peer.settings(self.job, self.data)
        small = self.peer.settings(self.job, self.miniature)
        if list(settings) != list(small):
            raise ValueError("an adapter's settings must not depend on the problem's size")
        setting = settings[name]
        with _blas_threads(setting.threads):
            small[name].call()  # pays for lazy imports and for compiling
            first, own, result = timing.first_call(setting.call, limit)
            result = terms_of(result) if hasattr(result, "coef_") else result
            if self.judge:
                result = self.judge(result)
                if result < self.job.digits:
                    return first, result
            if self.peer.title == OURS:
                own = min(own, timing.LONG)  # it may have compiled what the miniature did not need
            return timing.repeated(setting.call, first, own, fastest), result

    def close(self):
        pass
