"""Earlier methods, kept for comparison."""
