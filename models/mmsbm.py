"""Where release 0.1.0 kept `equation_9`, which notebooks import from here."""

from bgat_pyro.models.priors.mmsbm import equation_9

__all__ = ["equation_9"]
