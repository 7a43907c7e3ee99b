"""The public functions that run a model many times, and their results."""
