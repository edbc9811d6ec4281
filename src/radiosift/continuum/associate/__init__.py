"""Decide which Gaussians belong to one source."""
