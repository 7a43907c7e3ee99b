"""Choosing a polynomial's degree, from the moments of the highest."""

from dataclasses import dataclass

import numpy as np

from .._data.dataset import Dataset, Schema
from .._data.polynomials import term_count, with_expansion
from .._solvers.folds import Fold, make_folds
from .._solvers.sums import Sums
from .._typing import Array
from .cross_validation import Candidates, CrossValidated
from .fit import Fit
from .least_squares import Polynomial, expansion_of


@dataclass(frozen=True, kw_only=True)
class TunedPolynomial(CrossValidated):
    polynomial: Polynomial
    degrees: Array  # increasing; the data hold the powers up to the last
    chooses = ("degree",)

    @property
    def is_penalised(self) -> bool:
        return self.polynomial.is_penalised

    def varying_terms(self, data: Dataset, fit: Fit) -> Array:
        return self.polynomial.varying_terms(data, fit)

    def at_best_degree(self, data: Dataset) -> tuple[Schema, Fit]:
        """The terms up to that degree, and their fit."""
        folds, sums = make_folds(data, self.folding.split(data), by_sums=True)
        errors = np.array(
            [[self._errors(data, fold, k) for fold in folds] for k in self.degrees.tolist()]
        )
        _, (choice,) = self.choose([Candidates(1 / self.degrees, lambda _: errors)])
        schema, sums = _up_to(data.schema, sums, int(self.degrees[choice.place]))
        fit = self.polynomial.solve_moments(schema, sums.tallied(data), data.threads)
        return schema, fit.extended(
            choice.edge_warnings("degree", (-1,), "Try higher ones too."),
            degrees_=self.degrees,
            mse_path_=errors.mean(axis=2),
        )

    def narrowed(self, data: Dataset) -> tuple[Polynomial, Dataset]:
        schema, _ = self.at_best_degree(data)
        return self.polynomial, data.replaced(X=data.X.select((0, schema.x.width)), schema=schema)

    def _tuned_fit(self, data: Dataset) -> Fit:
        """With zeros for the powers above the best degree."""
        schema, fit = self.at_best_degree(data)
        coef, _, centre, _ = fit.predictor
        rest = 0, data.X.width - len(centre)
        padded = fit.predictor._replace(
            coef=np.pad(coef, [(0, 0), rest]), centre=np.pad(centre, rest)
        )
        identified = np.pad(self.polynomial.identified(schema, fit), rest, constant_values=True)
        return fit._replace(predictor=padded, identified=identified, raw=None)

    def _errors(self, data: Dataset, fold: Fold, degree: int) -> list[float]:
        schema, train = _up_to(data.schema, fold.train, degree)
        own = Fold(train, _up_to(data.schema, fold.test, degree)[1])
        predictor = self.polynomial.solve_moments(schema, train, data.threads).predictor
        return [
            own.mean_squares(predictor.select(slice(t, t + 1)), t)[0] for t in range(data.y.width)
        ]


def _up_to(schema: Schema, sums: object, degree: int) -> tuple[Schema, Sums]:
    """Monomials are in order of degree, so a lower degree's are the first few."""
    expansion = expansion_of(schema)._replace(degree=degree)
    source = schema.x.source
    assert source is not None and isinstance(sums, Sums)
    count = term_count(source.width, degree, expansion.interaction_only)
    own = sums.take(np.arange(1 + count), np.arange(sums.n_targets))
    return schema._replace(x=with_expansion(source, expansion)), own
