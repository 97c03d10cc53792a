"""The ``bgat-pyro`` command."""

from bgat_pyro.cli.parser import main

__all__ = ["main"]
