"""Training of the three networks. Needs the `train` extra."""
