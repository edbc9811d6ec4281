"""Candidates in a cube, from normalised data."""
