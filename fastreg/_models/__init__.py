"""Thin estimators: read the input, call a solver, store the results."""
