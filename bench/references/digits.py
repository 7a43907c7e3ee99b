"""From an error to correct digits."""

import numpy as np


class BadReference(Exception):
    """A reference failed its own check, so nothing can be judged by it."""


def digits_of(error, most):
    """At most as many as the reference itself can be trusted for."""
    return float(min(most, -np.log10(max(error, 1e-300)))) if np.isfinite(error) else 0.0


def distance_to(reference):
    """A judge that goes by the norm of the difference."""

    def judge(result):
        difference = np.reshape(result, np.shape(reference)) - reference
        return digits_of(np.linalg.norm(difference) / np.linalg.norm(reference), most=14)

    return judge
