"""Bayesian graph attention: label a graph from a few labels and edges that may be wrong."""

from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

# Python started in a clone finds this bare folder, where models/ and inference/ stand beside it.
_root = Path(__file__).resolve().parent.parent
if (_root / "setup.cfg").is_file() and (_root / "models" / "protocols.py").is_file():
    __path__.append(str(_root))

# Names load on first use, so that the command line starts without importing torch.
_HOMES = {
    "Averaging": "inference.settings",
    "BGAT": "bgat",
    "DiffusedGAT": "models.networks.architectures",
    "EdgeNoise": "models.measurements.edge_noise",
    "Reporters": "models.measurements.reporters",
    "Reports": "graph.reports",
    "Reconstruction": "reconstruction",
    "reconstruct": "reconstruction",
    "Covariates": "models.priors.covariates",
    "sender": "models.priors.terms",
    "receiver": "models.priors.terms",
    "prior_predictive_check": "simulation",
    "same": "models.priors.terms",
    "difference": "models.priors.terms",
    "Fit": "fit",
    "GAT": "models.networks.architectures",
    "Guidance": "inference.settings",
    "Redraw": "inference.samplers",
    "ResidualGAT": "models.networks.residual",
    "Training": "inference.settings",
    "cross_validate": "checks.validation",
    "DegreeCorrected": "models.priors.degree_corrected",
    "Gibbs": "inference.engines.gibbs.engine",
    "Graph": "graph",
    "Langevin": "inference.engines.langevin",
    "LatentSpace": "models.priors.latent_space",
    "MAP": "inference.engines.map",
    "MMSBM": "models.priors.mmsbm",
    "NUTS": "inference.engines.nuts",
    "NodeCopying": "models.priors.copying",
    "Posterior": "posterior",
    "SVI": "inference.engines.svi",
    "TriadicClosure": "models.priors.closure",
    "check_prior": "checks.contract",
    "compare_priors": "comparison",
    "fit_prior": "posterior",
    "load": "loading",
    "load_dataset": "readers.datasets",
    "plots": "plots",
    "pyro_model": "posterior",
    "read_graph": "readers.reading",
    "simulate_graph": "simulation",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bgat_pyro' has no attribute {name!r}")
    module = import_module(f"bgat_pyro.{_HOMES[name]}")
    return module if name == _HOMES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
