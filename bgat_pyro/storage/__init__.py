"""Saved fits and checkpoints: the format, its upgrades, and writes that are all or nothing."""
