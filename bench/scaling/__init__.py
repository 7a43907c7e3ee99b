"""How each job speeds up with cores: modelled from one core's times, and measured."""
