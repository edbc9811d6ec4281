"""The products of a spectral-line cube."""
