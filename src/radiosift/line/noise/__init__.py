"""The noise, stripes and baselines of a cube."""
