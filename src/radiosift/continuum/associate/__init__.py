"""Decide which Gaussians are real, and which belong to one source."""
