"""Baselines, splits and the tables behind ``bgat-pyro reproduce``."""
