"""Bayesian graph attention: label a graph from a few labels and edges that may be wrong."""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.1.0"

# Python started in a clone finds this bare folder, where models/ and inference/ stand beside it.
_root = Path(__file__).resolve().parent.parent
if (_root / "setup.cfg").is_file() and (_root / "models" / "protocols.py").is_file():
    __path__.append(str(_root))

# Names load on first use, so that the command line starts without importing torch.
_HOMES = {
    "Graph": "graph",
    "MAP": "inference.map",
    "MMSBM": "models.mmsbm",
    "NUTS": "inference.nuts",
    "Posterior": "posterior",
    "SVI": "inference.svi",
    "fit_prior": "posterior",
    "load_dataset": "datasets",
    "read_graph": "readers.reading",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bgat_pyro' has no attribute {name!r}")
    module = import_module(f"bgat_pyro.{_HOMES[name]}")
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
