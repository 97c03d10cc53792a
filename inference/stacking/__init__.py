"""Weighing the experts by how well they predict held-out labels."""
