"""Examples, losses and calibration for morphology classifiers."""
