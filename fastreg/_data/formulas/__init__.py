"""Formulas: parsing them, and evaluating their code. A formula is code; a frame never is."""
