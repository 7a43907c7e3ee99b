"""Numba kernels: serial, free of the GIL, and trusting of their arguments."""
