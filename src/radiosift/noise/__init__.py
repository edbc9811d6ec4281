"""Noise and baseline models."""
