"""What experts and networks read: prepared features, and one graph with its weights."""
