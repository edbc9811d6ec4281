"""The plain types and numerics that every other package uses."""
