"""Which way a least-squares fit on rows goes."""

from .._data.dataset import Dataset
from .gather import gather
from .least_squares import LeastSquaresSettings, Solution, solve
from .sparse_least_squares import solve_sparse
from .sums import Sums
from .wide import WideDesign
from .wide_positive import solve_positive

_WIDE_COLUMNS = 256  # up to here the moments are cheap for any shape
_SPARSE_SIDE = 2048  # larger sparse problems are solved by iteration


def is_wide(data: Dataset) -> bool:
    return data.X.width > max(data.X.n_rows, _WIDE_COLUMNS) and data.in_memory


def has_moments(data: Dataset) -> bool:
    """Whether a fit goes through the sums of X itself."""
    return not is_wide(data) and (data.X.sparse is None or data.X.width <= _SPARSE_SIDE)


def fit_rows(data: Dataset, settings: LeastSquaresSettings) -> tuple[Solution, Sums | None, bool]:
    """The solution, any sums with the singular values of X, and whether they are X's own."""
    if has_moments(data):
        sums, factor = gather(data, exact=settings.svd)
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
