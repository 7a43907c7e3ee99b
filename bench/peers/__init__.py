"""One adapter for each contender.

An adapter has a function for each task that it can do. The function takes a problem's data and
yields a `Setting` for each way worth trying; the fastest accurate one counts. Its call returns a
fitted estimator, or what `bench.references` expects. Libraries are imported inside the functions,
so any may be missing. Work done before the `yield` is outside the timing. R's packages give
`_r.Code` in place of a call.
"""

import importlib
from dataclasses import dataclass

from ..rules import HAND_WRITTEN, OURS
from ._settings import on_one_thread


@dataclass(frozen=True)
class Peer:
    title: str
    module: str
    libraries: tuple[str, ...] = ()  # imported once, before the forks
    compiles: bool = False  # anew in each process, so that too is done before the forks

    def adapter(self, job):
        return getattr(importlib.import_module(f"{__name__}.{self.module}"), job.task, None)

    def settings(self, job, data):
        settings = list(self.adapter(job)(data.framed()))
        if job.tiny and self.title != OURS:
            settings += on_one_thread([each for each in settings if each.threads is None])
        return {setting.name: setting for setting in settings}


# Those that tend to be fast come first, so that the others' time limits are short.
PEERS = {
    peer.title: peer
    for peer in (
        Peer(OURS, "ours", ("fastreg",)),
        Peer(HAND_WRITTEN, "by_hand"),
        Peer("adelie", "adelie", ("adelie",)),
        Peer("quantreg", "quantreg", ("quantreg",)),
        Peer("scikit-learn", "scikit_learn", ("sklearn.linear_model", "sklearn.pipeline")),
        Peer("scikit-learn-intelex", "intelex", ("sklearnex.linear_model",)),
        Peer("glum", "glum", ("glum",)),
        Peer("glmnet", "glmnet", ("glmnet",)),
        Peer("fixest", "fixest"),
        Peer("celer", "celer", ("celer",)),
        Peer("skglm", "skglm", ("skglm",), compiles=True),
        Peer("polars-ds", "polars_ds", ("polars_ds",)),
        Peer("polars-ols", "polars_ols", ("polars_ols",)),
        Peer("pyfixest", "pyfixest", ("pyfixest.estimation",)),
        Peer("statsmodels", "statsmodels", ("statsmodels.api", "statsmodels.formula.api")),
        Peer("MASS", "mass", ("MASS",)),
    )
}
