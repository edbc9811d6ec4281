"""Masks and measurements."""
