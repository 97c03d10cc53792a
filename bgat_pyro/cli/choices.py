"""From the flags to the model that they choose, refusing what cannot work before any fit."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from bgat_pyro.bgat import BGAT
from bgat_pyro.graph import Graph, class_called
from bgat_pyro.inference.names import resolve_prior
from bgat_pyro.inference.stacking.given_shares import check_shares, with_shares
from bgat_pyro.models.measurements.edge_noise import EdgeNoise
from bgat_pyro.models.priors.block_settings import BlockSettings
from bgat_pyro.readers.options import some

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit


def chosen_model(arguments: Namespace, graph: Graph, start: Fit | None) -> BGAT:
    """Return the default, the paper's or the earlier model, with the parts that flags name."""
    model = BGAT.paper() if arguments.paper else BGAT() if start is None else start.model
    priors = list(dict.fromkeys(arguments.prior or ()))
    if model.guidance is None and (arguments.experts or arguments.class_shares or priors[1:]):
        raise ValueError(
            "--paper's model has no experts to weigh, which --experts, --class-shares and a "
            "second --prior need"
        )
    parts = {
        "prior": priors[0] if len(priors) == 1 else priors,
        "inference": arguments.inference,
        "sampler": chosen_noise(arguments, graph),
        "device": arguments.device,
        "experts": arguments.experts,
        "class_shares": arguments.class_shares and _shares(arguments.class_shares, graph),
    }
    model = replace(model, **{name: value for name, value in parts.items() if value})
    if graph.num_classes == 1 and model.class_shares is None:
        raise ValueError(
            f"every label is {some(graph.classes)}: label a node of another class, or give this "
            "one's share of all nodes with --class-shares"
        )
    return model


def _shares(given: list[tuple[str, float]], graph: Graph) -> dict[Any, float]:
    shares = {class_called(name, graph.classes): share for name, share in given}
    if len(shares) < len(given):
        raise ValueError("--class-shares names one class twice")
    try:
        with_shares(graph, check_shares(shares), 0)
    except ValueError as error:
        raise ValueError(f"--class-shares: {error}") from None
    return shares


def chosen_prior(name: str | None) -> Any:
    """Return the prior of a reconstruction. A block model infers its number of communities."""
    prior = None if name is None else resolve_prior(name)
    return replace(prior, communities="auto") if isinstance(prior, BlockSettings) else prior


def chosen_noise(arguments: Namespace, graph: Graph) -> EdgeNoise | None:
    """Return the measurement with the rates that the flags give, or None for the graph's usual."""
    if arguments.missing_rate is None and arguments.false_rate is None:
        return None
    if graph.reports is not None:
        raise ValueError(
            "--missing-rate and --false-rate describe one list; reports show their own"
        )
    return EdgeNoise(arguments.missing_rate, false_rate=arguments.false_rate)


def ranked_class(text: str | None, model: BGAT, graph: Graph) -> Any:
    """Return the class that ``--rank`` names, if it is given."""
    if text is None:
        return None
    classes: pd.Index = with_shares(graph, model.class_shares, 0)[0].classes
    if (name := class_called(text, classes)) not in classes:
        raise ValueError(f"--rank: no class is called {text!r}; choose from {some(classes, 20)}")
    return name
