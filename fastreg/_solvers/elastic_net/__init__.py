"""Lasso and elastic-net paths: one method, on a Gram matrix, a working set or sparse columns."""
