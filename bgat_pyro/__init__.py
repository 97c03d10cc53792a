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
    "Averaging": "inference.averaging",
    "BGAT": "bgat",
    "DiffusedGAT": "models.networks",
    "EdgeNoise": "models.edge_noise",
    "Fit": "fit",
    "GAT": "models.networks",
    "Guidance": "inference.training",
    "Redraw": "models.samplers",
    "Training": "inference.training",
    "cross_validate": "validation",
    "DegreeCorrected": "models.degree_corrected",
    "Graph": "graph",
    "Langevin": "inference.langevin",
    "LatentSpace": "models.latent_space",
    "MAP": "inference.map",
    "MMSBM": "models.mmsbm",
    "NUTS": "inference.nuts",
    "NodeCopying": "models.copying",
    "Posterior": "posterior",
    "SVI": "inference.svi",
    "check_prior": "contract",
    "compare_priors": "comparison",
    "fit_prior": "posterior",
    "load": "output.archive",
    "load_dataset": "datasets",
    "plots": "plots",
    "read_graph": "readers.reading",
    "simulate_graph": "inference.simulation",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bgat_pyro' has no attribute {name!r}")
    module = import_module(f"bgat_pyro.{_HOMES[name]}")
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
