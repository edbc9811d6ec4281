"""Trained models: what they are shown, what they answer, and how they are stored and run."""
