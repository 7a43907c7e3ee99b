"""The public classes: parameters in, a `Problem` out, one `Fit` kept."""
