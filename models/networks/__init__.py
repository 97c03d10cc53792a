"""Attention and the networks built on it."""
