"""R's fixest.

Its functions are named in full, so that it is first loaded in the fork that is timed. Were it
loaded before, it would notice the fork and keep to one thread.
"""

import os

from ._r import WITH_ONES, Code, ladder

_LEAN = f"nthreads = {os.cpu_count()}, only.coef = TRUE, notes = FALSE"
_FRAME = 'frame <- data.frame(y, X); formula <- reformulate(names(frame)[-1], "y")'


def probit(data):
    fit = f'fixest::feglm.fit(y, design, family = binomial("probit"), {_LEAN}, ...)'
    yield from ladder("feglm.fit", Code(fit, WITH_ONES, "fit"), "glm.tol", (1e-1, 1e-2, 1e-3, 1e-6))


def negative_binomial(data):
    fit = f"fixest::fenegbin(formula, frame, {_LEAN}, opt.control = list(...))"
    code = Code(fit, _FRAME, 'fit[names(fit) != ".theta"]')
    yield from ladder("fenegbin", code, "rel.tol", (1e-2, 1e-4, 1e-8))
