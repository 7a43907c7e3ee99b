"""Plain Python around the kernels: loops, stopping rules and threads."""
