"""R's MASS."""

from ._r import WITH_ONES, Code, ladder


def huber(data):
    code = Code("rlm(design, y, k = epsilon, maxit = 200, ...)", WITH_ONES)
    yield from ladder("rlm", code, "acc", (1e-1, 1e-2, 1e-3, 1e-4))


def negative_binomial(data):
    code = Code("glm.nb(y ~ X, model = FALSE, control = glm.control(...))")
    yield from ladder("glm.nb", code, "epsilon", (1e-2, 1e-4, 1e-8))
