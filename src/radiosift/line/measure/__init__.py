"""The masks and measurements of line sources."""
