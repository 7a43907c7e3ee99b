"""Uncertainty: covariances, summaries, intervals and diagnostics."""
