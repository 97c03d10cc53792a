"""Opening what was saved."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd
import torch

from bgat_pyro.bgat import BGAT
from bgat_pyro.fit import Fit
from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.own_experts import with_own_experts
from bgat_pyro.inference.state import State
from bgat_pyro.posterior import Posterior
from bgat_pyro.reconstruction import Reconstruction
from bgat_pyro.storage.archive import read


def load(
    path: str | os.PathLike[str],
    prior: Any = None,
    classifier: Any = None,
    *,
    experts: Any = None,
    measurement: Any = None,
) -> Any:
    """Open a `Fit`, `Posterior` or `Reconstruction` that was saved. No code in the file is run.

    Parameters
    ----------
    prior, classifier, experts, measurement
        Your own prior (or a list of them), classifier, experts or measurement, if any was used.
        The stored results open without them.

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not one of ours, or is from a newer version.
    """
    own = {"prior": prior, "classifier": classifier, "experts": experts, "measurement": measurement}
    holds, graph, parts = read(path, own)
    if holds == "fit":
        return _fit(graph, **parts, refit_experts=experts is not None)
    return {"posterior": Posterior, "reconstruction": Reconstruction}[holds](graph=graph, **parts)


def _fit(
    graph: Graph, model: Config, seed: int, state: State, earlier: Any, refit_experts: bool
) -> Fit:
    try:
        torch.empty(1, device=model.device)
    except (RuntimeError, AssertionError):  # It was fitted on a device that is not here.
        model = replace(model, device="cpu")
    if refit_experts:
        state = with_own_experts(state, graph, model, seed)
    frame = None if earlier is None else pd.DataFrame(earlier)
    return Fit(BGAT(**vars(model)), graph, int(seed), state, frame)
