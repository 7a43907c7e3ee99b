"""Which way a least-squares fit on rows goes."""

from .._data.dataset import Dataset
from .gather import gather
from .least_squares import Problem, Solution, solve
from .sums import Sums
from .wide import WideDesign
from .wide_positive import solve_positive

_WIDE_COLUMNS = 256  # up to here the moments are cheap for any shape


def is_wide(data: Dataset) -> bool:
    return data.X.width > max(data.X.n_rows, _WIDE_COLUMNS)


def fit_rows(data: Dataset, problem: Problem) -> tuple[Solution, Sums, bool]:
    """The solution, sums with the singular values of X, and whether they are those of X itself."""
    if not is_wide(data):
        sums, factor = gather(data, exact=problem.svd)
        return solve(sums, problem, data.threads, factor), sums, True
    design = WideDesign(data, problem)
    solution, sums = design.solve()
    if problem.positive:
        solution = solution._replace(predictor=solve_positive(design))
    return solution, sums, False
