"""Examples, losses and calibration for the line finder."""
