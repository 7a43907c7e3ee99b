"""Many fits in one call: separate problems, groups of rows, and moving windows."""
