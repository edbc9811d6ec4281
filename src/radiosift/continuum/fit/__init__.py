"""Describe an image as a sum of elliptical Gaussians, on scales from the beam upward."""
