"""Where and how tasks run: threads, processes, Dask, the memory budget and checkpoints."""
