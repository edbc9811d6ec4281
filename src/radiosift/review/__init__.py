"""A local page on which an astronomer judges sources, and the ranking learns from it."""
