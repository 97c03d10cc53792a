"""The posterior over the true network."""
