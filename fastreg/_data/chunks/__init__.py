"""Rows that are not in memory: streams, lazy tables and Dask."""
