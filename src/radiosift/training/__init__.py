"""Training. Only `loop` and `export` import PyTorch."""
