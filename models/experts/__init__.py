"""Accounts of how classes arise, which stacking weighs."""
