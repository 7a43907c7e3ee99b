"""Many fits in one call: separate problems, groups of rows, moving windows and scans."""
