"""Uncertainty: covariances, summaries, intervals, diagnostics and the bootstrap."""
