"""Powers and interactions, in scikit-learn's order, made a block of rows at a time."""

import functools
import itertools
import math
from collections import Counter

import numpy as np

from .._kernels.powers import expand
from .._machine import require_memory
from .._typing import Array
from .columns import Columns, Expansion, term_name
from .table import Deferred, Table

Monomial = tuple[int, ...]  # its columns in order, each as often as its power


def term_count(p: int, degree: int, interaction_only: bool) -> int:
    if interaction_only:
        return sum(math.comb(p, k) for k in range(1, min(degree, p) + 1))
    return math.comb(p + degree, degree) - 1


@functools.lru_cache(maxsize=16)
def monomials(p: int, degree: int, interaction_only: bool) -> tuple[list[Monomial], Array]:
    """Every monomial but the constant, and the `parents` that `expand` takes."""
    require_memory(
        term_count(p, degree, interaction_only) * (200 + 8 * degree), "Listing the terms"
    )
    choose = itertools.combinations if interaction_only else itertools.combinations_with_replacement
    degrees = range(1, (min(degree, p) if interaction_only else degree) + 1)
    terms: list[Monomial] = [term for k in degrees for term in choose(range(p), k)]
    places = {term: place for place, term in enumerate(terms)}
    return terms, np.array(
        [(places.get(term[:-1], -1), term[-1]) for term in terms], np.int64
    ).reshape(-1, 2)


def monomial_names(terms: list[Monomial], names: list[str] | None) -> list[str]:
    def factor(j: int, power: int) -> str:
        return (names[j] if names else f"x{j}") + f"^{power}" * (power > 1)

    return [" ".join(itertools.starmap(factor, Counter(term).items())) for term in terms]


def products(
    table: Table, span: slice, parents: Array, frame: tuple[Array, Array] | tuple[()], exact: bool
) -> Array:
    """(layer, monomial, row), for columns that are shifted and scaled by `frame`."""
    columns = np.ascontiguousarray(table.read(span.start, span.stop, *frame, exact=exact))  # type: ignore[misc]
    means = []
    # Categories are averaged independently, so a monomial's mean is the product of their parts'.
    for start, coded in table.encoder.mixed if table.encoder else []:
        if len(coded.term) > 1:
            raise ValueError(
                f"Powers of {term_name(coded.term)} cannot be averaged over its levels, and X "
                "holds some that the fit never saw. Correct them, or leave out those rows."
            )
        rows = np.flatnonzero(coded.cells[span] >= coded.size)
        own = slice(start, start + coded.term[0].width)
        shift, scale = (x[own, None] for x in frame) if frame else (0.0, 1.0)
        levels = np.ones((1, table.width, coded.size))
        levels[0, own] = (coded.codings[0].T.toarray() - shift) * scale
        shares = coded.mixtures[coded.cells[span][rows] - coded.size]
        means.append((rows, (shares @ _expand(levels, parents)[0].T).T))
        columns[:, own, rows] = 0.0
        columns[0, own, rows] = 1.0
    out = _expand(columns, parents)
    for rows, factors in means:
        out[:, :, rows] *= factors
    return out


def _expand(columns: Array, parents: Array) -> Array:
    out = np.empty((len(columns), len(parents), columns.shape[2]))
    expand(columns, parents, out)
    return out


def expanded(table: Table, expansion: Expansion) -> Table:
    """The monomials of the centred and scaled columns, in double-double."""
    parents = monomials(table.width, expansion.degree, expansion.interaction_only)[1]

    def fetch(rows: slice, columns: slice, exact: bool = True) -> Array:
        block = products(table, rows, parents[: columns.stop], expansion[2:4], exact)
        return block[slice(None) if exact else 0, columns].swapaxes(-1, -2)

    rough = functools.partial(fetch, exact=False)
    part = Deferred(fetch, range(len(parents)), table.rounding().max(initial=0.0), rough=rough)
    return Table([part], table.n_rows, table.encoder)


def with_expansion(source: Columns, expansion: Expansion) -> Columns:
    terms = monomials(source.width, expansion.degree, expansion.interaction_only)[0]
    return Columns(
        len(terms), monomial_names(terms, source.all_names), source=source, expansion=expansion
    )


@functools.lru_cache(maxsize=16)
def binomial_terms(p: int, degree: int, interaction_only: bool) -> tuple[Array, Array]:
    """How each monomial of x + u splits into monomials of x and of u. Index 0 is the constant.

    A row of the first array holds the indices of the whole, of its x and of its u; the second
    holds the coefficients.
    """
    terms = [(), *monomials(p, degree, interaction_only)[0]]
    places = {term: place for place, term in enumerate(terms)}
    rows = []
    counts = []
    for term in terms:
        powers = Counter(term)
        for taken in itertools.product(*(range(power + 1) for power in powers.values())):
            own = Counter(dict(zip(powers, taken, strict=True)))
            rows.append([places[tuple(x.elements())] for x in (powers, own, powers - own)])
            counts.append(math.prod(map(math.comb, powers.values(), taken, strict=True)))
    return np.array(rows), np.array(counts, np.float64)
