"""R's quantreg: its interior point method, on a sample that it then corrects, and on all rows.

These are the solvers behind `rq.fit`'s methods "pfnb", "pfn" and "fn".
"""

from ._r import WITH_ONES, Code, ladder

_GAPS = {"pfnb": (1e-3, 1e-6), "pfn": (1e-3, 1e-6), "fnb": (1e-1, 1e-3, 1e-6)}


def quantile(data):
    for solver, gaps in _GAPS.items():
        fit = f"rq.fit.{solver}(design, y, tau = {data.options['quantile']}, ...)"
        yield from ladder(solver, Code(fit, WITH_ONES), "eps", gaps)
