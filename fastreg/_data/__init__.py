"""Input of every kind, checked and turned into one source of row blocks."""
