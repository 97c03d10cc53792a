"""Training a network on drawn graphs, and running it."""
