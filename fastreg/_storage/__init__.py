"""Pickles: the current format, and the upgrade of released ones."""
