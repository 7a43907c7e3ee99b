"""Benchmarks: workloads, the race against peers, and the asv suites."""
