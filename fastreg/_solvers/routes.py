"""Which way a least-squares fit on rows goes."""

from .._data.dataset import Dataset
from .._data.sparse import coded_as_sparse, sparse_part
from .._data.table import Table
from .conjugate import solve_ridge
from .gather import are_cheap, gather
from .least_squares import LeastSquaresSettings, Solution, solve
from .sparse_least_squares import solve_sparse
from .sums import Sums
from .wide import WideDesign
from .wide_positive import solve_positive

_WIDE_COLUMNS = 256  # up to here the moments are cheap for any shape
_CONJUGATE_COLUMNS = 512  # and for ridge on sparse columns or dummies
_FEW_TARGETS = 4
_SPARSE_SIDE = 2048  # larger sparse problems are solved by iteration


def is_wide(data: Dataset) -> bool:
    return data.X.width > max(data.X.n_rows, _WIDE_COLUMNS) and data.in_memory


def has_moments(data: Dataset) -> bool:
    """Whether a fit goes through the sums of X itself."""
    return not is_wide(data) and (data.X.sparse is None or data.X.width <= _SPARSE_SIDE)


def _suits_conjugate_gradients(data: Dataset, settings: LeastSquaresSettings) -> bool:
    p = data.X.width
    k = data.y.width
    if p <= _CONJUGATE_COLUMNS or settings.positive or not _may_iterate(data, settings):
        return False
    if data.X.is_coded:
        return not are_cheap(data, k)
    return data.is_sparse and not is_wide(data) and (k <= _FEW_TARGETS or p > _SPARSE_SIDE)


def _may_iterate(data: Dataset, settings: LeastSquaresSettings) -> bool:
    penalised = settings.alpha is not None and bool(settings.alpha.all())
    return penalised and data.in_memory and settings.solver == "auto"


def fit_rows(data: Dataset, settings: LeastSquaresSettings) -> tuple[Solution, Sums | None, bool]:
    """The solution, any sums with the singular values of X, and whether they are X's own."""
    if _suits_conjugate_gradients(data, settings) and (solution := solve_ridge(data, settings)):
        return solution, None, False
    if data.X.is_coded and data.X.width > _SPARSE_SIDE and _may_iterate(data, settings):
        data.require_finite()
        X = Table([sparse_part(coded_as_sparse(data.X), "X")], data.X.n_rows)
        data = data.with_columns(X)
    if has_moments(data):
        sums, factor = gather(data, exact=settings.solver == "svd")
        return solve(sums, settings, data.threads, factor), sums, True
    n = data.X.n_rows
    p = data.X.width
    if data.X.sparse is not None and not (is_wide(data) and n * n * p <= _SPARSE_SIDE**3):
        return solve_sparse(data, settings), None, False
    design = WideDesign(data, settings)
    solution, sums = design.solve()
    if settings.positive:
        predictor, trouble = solve_positive(design)
        solution = solution._replace(predictor=predictor, trouble=trouble)
    return solution, sums, False
