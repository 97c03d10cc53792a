"""Sparse operations in plain torch, each beside its compiled form."""
