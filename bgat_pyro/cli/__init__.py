"""The ``bgat-pyro`` command."""

from bgat_pyro.cli.dispatch import main

__all__ = ["main"]
