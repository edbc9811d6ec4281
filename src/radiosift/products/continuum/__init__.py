"""The products of an image."""
