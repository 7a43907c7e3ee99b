"""Gradient descent on the likelihoods of `glm`, from single rows to the full batch."""
