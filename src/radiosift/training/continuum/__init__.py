"""Examples and losses for the continuum finder."""
