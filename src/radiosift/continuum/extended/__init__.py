"""Find and measure extended emission from its pixels, whatever Gaussians make of it."""
