"""Sparse operations in plain torch, each beside its compiled form.

The compiled loops are in the modules named ``*_kernels``. Those, and this package, import without
torch, so that a second process can compile them while the first is still starting.
"""

from bgat_pyro.models.kernels.warming import compiling_ahead, kernels_are_cached, warm_kernels

__all__ = ["compiling_ahead", "kernels_are_cached", "warm_kernels"]
