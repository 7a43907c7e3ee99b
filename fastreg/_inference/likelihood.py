"""Summaries, intervals and tests from the `Information` of a likelihood."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from .._data.table import Table
from .._families import Family
from .._machine import quiet_blas
from .._solvers.predict import Predictor
from .._typing import Array
from .basis import Basis, norms, product
from .covariance import Covariance, map_predictions
from .information import Information
from .profile import profile_bounds
from .results import GLMSummary
from .summary import aliased_note, named, sandwich_notes, tested_terms, title


class LikelihoodCovariance(Covariance):
    """Its targets are the `contrasts` of the scores, or else a single score."""

    def __init__(
        self,
        information: Information,
        fit_intercept: bool,
        predictor: Predictor,
        contrasts: Array | None = None,
    ) -> None:
        basis = Basis(information.sums, fit_intercept)
        whole = information.covariance
        self._contrasts = contrasts
        if contrasts is not None:
            coef, intercept, centre, level = predictor
            coef, intercept, level = (product(contrasts, x) for x in (coef, intercept, level))
            predictor = Predictor(coef, intercept, centre, level)
            whole = whole._replace(meat=_of_contrasts(whole.meat[0], contrasts)[None])
            information = information._replace(covariance=whole)
        m = len(predictor.coef)
        self.information = information
        self.joint = whole.meat[0].reshape(m, basis.rank, m, basis.rank)
        own = whole._replace(meat=np.einsum("kikj->kij", self.joint), unit=np.ones(m))
        # The meat has the dispersion in it; sigma only tells what would be negligible beside it.
        super().__init__(basis, predictor, np.full(m, information.dispersion**0.5), whole.df, own)

    def figures(self, level: float, n: int, has_ratios: bool) -> dict[str, Any]:
        """The fields of a summary that have one entry for each target, or for the whole fit."""
        info = self.information
        tested = tested_terms(self, level)
        size = len(self.estimate) * self.basis.rank + info.other_parameters
        if info.statistic is not None and info.profile is not None:
            lower, upper = profile_bounds(info.profile, self.multiplier(level))[:, None]
            pvalue = 2 * special.ndtr(-np.abs(info.statistic[None]))
            tested |= {
                "statistic": info.statistic[None],
                "pvalue": pvalue,
                "lower": lower,
                "upper": upper,
            }
        with np.errstate(all="ignore"):
            share = 1 - np.divide(info.deviance, info.null_deviance or np.nan)
            ratios = np.exp([tested[name] for name in ("estimate", "lower", "upper")])
            ratios *= 1.0 if has_ratios else np.nan
        whole = {
            "deviance": info.deviance,
            "null_deviance": info.null_deviance,
            "pseudo_r2": share,
            "dispersion": info.dispersion,
            "pearson_dispersion": info.pearson_dispersion,
            "loglik": info.loglik,
            "aic": 2 * size - 2 * info.loglik,
            "bic": np.log(n) * size - 2 * info.loglik,
        }
        tested |= dict(zip(("ratio", "ratio_lower", "ratio_upper"), ratios, strict=True))
        return tested | {name: np.array([value]) for name, value in whole.items()}

    def notes(self, terms: list[str], stderr: Array) -> list[str]:
        info = self.information
        notes = [aliased_note(terms, info.aliased)] if info.aliased.any() else []
        notes += info.remarks
        if info.separated.any():
            return [
                *notes,
                f"Separation on {named(terms, info.separated)}: the likelihood has no maximum. "
                "Estimates without errors mark only where the search stopped.",
            ]
        if np.isnan(self.joint).any():
            reason = "The fit is exact, or has too few rows, so there are no errors."
            return notes if info.remarks else [*notes, reason]
        return notes + sandwich_notes(self, info.covariance, terms, stderr)

    def wald(self, R: Array, q: Array) -> Array:
        """One F, for R @ terms = q in every target at once."""
        return np.array([self._joint_test(R, q)])

    def _joint_test(self, R: Array, q: Array) -> float:
        found = self.hypothesis(R, q)
        if found is None or np.isnan(self.joint).any() or np.isnan(self.f_statistic(*found)).any():
            return np.nan
        axes, distance = found
        with quiet_blas(distance.size):
            spread = np.einsum("ai,kilj,bj->kalb", axes, self.joint, axes, optimize=True)
            values, vectors = np.linalg.eigh(spread.reshape(distance.size, -1))
        if not values[0] > 1e-13 * values[-1]:
            return np.nan
        return float(((distance.ravel() @ vectors) ** 2 / values).mean())

    def logit_errors(self, X: Table, probabilities: Array, threads: int) -> Array:
        """For softmax, the standard errors of the log odds of each class against all others."""
        basis = self.basis
        result = np.empty(probabilities.shape)
        m, rank = self.joint.shape[:2]
        others = 1 - np.eye(probabilities.shape[1])
        assert self._contrasts is not None
        compared = self._contrasts.argmax(axis=1)

        def errors(rows: slice, values: Array) -> None:
            both = (values @ self.joint.reshape(m, rank, -1)).reshape(m, len(values), m, rank)
            spread = np.einsum("kilj,ij->ikl", both, values)
            shares = probabilities[rows, None] * others
            slopes = (1 - others - shares / shares.sum(axis=2, keepdims=True))[:, :, compared]
            result[rows] = np.sqrt(((slopes @ spread) * slopes).sum(axis=2))

        map_predictions(X, basis.functions, errors, threads, spread=m * (m + 1))
        return np.where(np.isnan(norms(self.mean_errors(X, threads)))[:, None], np.nan, result)

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        if np.isnan(self.joint).any():
            return np.full((size, *self.estimate.shape), np.nan)
        whole = self.information.covariance
        m, rank = self.joint.shape[:2]
        with quiet_blas(m * rank):
            known = self.basis.identified & ~np.isnan(self.stderr(self.basis.root.T))
        noise = self.noise(whole.meat[0], size, rng).reshape(-1, rank)
        moves = product(noise, self.basis.root).reshape(size, m, -1)
        return np.where(known, self.estimate + moves, np.nan)


def summarise_likelihoods(
    fits: list[LikelihoodCovariance],
    *,
    name: str,
    description: str,
    terms: list[str],
    targets: list[str],
    family: Family,
    joint: bool,
    n: int,
    dropped: int,
    level: float,
    shaped: Callable[..., dict[str, Any]],
) -> GLMSummary:
    """`shaped` drops the axis for targets from the figures that should lack it."""
    parts = [fit.figures(level, n, bool(family.ratio_name)) for fit in fits]
    notes = [
        note
        for fit, part in zip(fits, parts, strict=True)
        for note in fit.notes(terms, part["stderr"])
    ]
    first = fits[0]
    size = len(first.estimate) * first.basis.rank
    distribution = [f"t({first.df:.0f})"] if first.df < np.inf else []
    return GLMSummary(
        title=title(
            name, n, dropped, description, first.information.covariance.label, *distribution
        ),
        terms=terms,
        targets=targets,
        level=level,
        notes=list(dict.fromkeys(notes)),
        n=n,
        dropped=dropped,
        df_model=float(size - len(first.estimate) * first.basis.fit_intercept),
        df_resid=float(n - size),
        df=first.df,
        ratio_name=family.ratio_name,
        joint=joint,
        **shaped(**{key: np.concatenate([part[key] for part in parts]) for key in parts[0]}),
    )


def _of_contrasts(covariance: Array, contrasts: Array) -> Array:
    """From that of the components of one score, or of each class's score less the first's."""
    m = len(contrasts)
    change = contrasts[:, -m:]
    blocks = covariance.reshape(m, len(covariance) // m, m, -1)
    if m == 1 or (change == np.eye(m)).all():
        return covariance
    with quiet_blas(len(covariance)):
        changed = np.einsum("ak,kilj,bl->aibj", change, blocks, change, optimize=True)
    return changed.reshape(covariance.shape)


def wald_pvalue(statistic: Array, count: int, df: float) -> tuple[Array, Array]:
    """From F for `count` restrictions: the statistic to report, and its p-value."""
    if df < np.inf:
        return statistic, special.fdtrc(count, df, statistic)
    return count * statistic, special.chdtrc(count, count * statistic)
