"""Accounts of how classes arise, which the pool weighs."""
