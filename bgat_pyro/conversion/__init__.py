"""Taking SciPy, NetworkX and PyG graphs apart into plain arrays."""
