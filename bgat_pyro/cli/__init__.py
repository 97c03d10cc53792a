"""The ``bgat-pyro`` command."""
