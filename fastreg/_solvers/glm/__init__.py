"""Logistic, softmax, Poisson and Gamma regression by Newton-type steps."""
