"""Seeded random workloads over the whole API, each raced against the libraries that can do it."""
