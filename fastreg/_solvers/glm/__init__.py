"""Any family's likelihood, maximised by Newton-type steps."""
