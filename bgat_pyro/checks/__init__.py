"""Checks on a fit, a posterior or a prior."""
