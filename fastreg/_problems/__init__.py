"""One description of each model: what its parameters mean, and how it is solved."""
