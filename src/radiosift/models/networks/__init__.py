"""Network definitions. Importing any of them imports PyTorch, which only training needs."""
