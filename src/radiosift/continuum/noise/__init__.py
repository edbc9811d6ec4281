"""The background, noise and noise correlation of an image."""
