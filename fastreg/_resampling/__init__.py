"""The bootstrap of any `Problem`."""
