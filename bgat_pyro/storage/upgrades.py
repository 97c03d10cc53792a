"""One step from each earlier format to the next, on plain records.

The numbers here are what the earlier release had in its code. They never change.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import softmax

from bgat_pyro.graph import Graph
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.protocols import Informable, has_likelihood
from bgat_pyro.readers.records import graph_from_record
from bgat_pyro.storage import learnt_kinds
from bgat_pyro.storage.format import SCHEMA
from bgat_pyro.storage.records import Record
from bgat_pyro.storage.released_priors import as_released

_V1_KINDS = {
    "Average": "marginals",
    "Averaging": "averaging",
    "BGAT": "model",
    "DegreeCorrected": "degree-corrected",
    "DiffusedGAT": "diffused gat",
    "Draws": "draws",
    "EdgeNoise": "edge noise",
    "GAT": "gat",
    "GCN": "gcn",
    "Guidance": "guidance",
    "Langevin": "langevin",
    "LatentSpace": "latent-space",
    "MAP": "map",
    "MMSBM": "mmsbm",
    "NUTS": "nuts",
    "NodeCopying": "node-copying",
    "ObservedGraph": "observed",
    "Redraw": "redraw",
    "SVI": "svi",
    "Training": "training",
    "Trust": "trust",
}
_V1_NAMED = {
    "directed": Record("mmsbm", {"assortative": False, "directed": True}),
    "svi": Record("svi", {"steps": 2000, "learning_rate": 0.15, "tolerance": 1e-4}),
}
_V1_SHARPNESS, _V1_TEMPERING, _V1_HIGHEST_ODDS, _V1_INFORMED_STEPS = 3.0, 0.5, 4.0, 50


def _from_version_1(saved: Record, own_prior: Any) -> dict[str, Any]:
    """Format 1 held names, and the scores from which 0.1.0 rebuilt the prior and the sampler."""
    fit = _renamed(saved).fields
    model, old = fit["model"].fields, fit["state"].fields
    preprocessed, graph = old["survey"].fields, graph_from_record(fit["graph"].fields)
    prior, beliefs = _v1_prior(model, preprocessed["scores"], graph, own_prior)
    engine = _v1_part(model["inference"])
    if model["inference"] == "svi" and beliefs is not None:
        draws = max(model["averaging"].fields["parameters"], 8)
        engine = Record("svi", engine.fields | {"steps": _V1_INFORMED_STEPS, "draws": draws})
    name = model["prior"] if isinstance(model["prior"], str) else "prior"
    fitted = {
        "name": name,
        "prior": prior,
        "engine": engine,
        "draws": old["draws"],
        "beliefs": beliefs,
    }
    edges = {name: old[name] for name in ("p_real", "p_missing")}
    edges |= {
        "candidates": preprocessed["evidence"].fields["candidates"],
        "rates": preprocessed["noise"],
    }
    state = {name: old[name] for name in ("weights", "probabilities", "attention")}
    state |= {name: preprocessed[name] for name in ("points", "novelty", "trust")}
    state |= {
        "priors": [Record("fitted prior", fitted)],
        "sampler": _v1_sampler(model["sampler"], prior, preprocessed, graph),
        "marginals": old["average"],
        "held_out": old["scale"] * preprocessed["held_out"].astype(float),
        "edges": Record(
            "edge answers", edges | {"noisy": 1.0, "tampered": 0.0, "undecidable": False}
        ),
        "testimony": None,
        "learnt": None,
    }
    return fit | {"graph": fit["graph"].fields, "state": Record("state", state), "earlier": None}


def _renamed(value: Any) -> Any:
    if not isinstance(value, Record):
        return value
    fields = {name: _renamed(part) for name, part in value.fields.items()}
    return Record(_V1_KINDS.get(value.kind, value.kind), fields)


def _v1_part(given: Any) -> Record:
    return _V1_NAMED.get(given, Record(given, {})) if isinstance(given, str) else given


def _v1_prior(
    model: dict[str, Any], scores: np.ndarray, graph: Graph, own: Any
) -> tuple[Any, np.ndarray | None]:
    """Return the prior as it was fitted, and the beliefs that informed it, if any did."""
    record = _v1_part(model["prior"])
    prior = own if record.kind == "own" else SCHEMA.objects(record)
    beliefs = softmax(_V1_SHARPNESS * scores, axis=1) if model["guidance"] else None
    if prior is None:  # Not passed again. The beliefs stay, for when it is.
        return Record("own", record.fields | {"beliefs": beliefs}), beliefs
    if beliefs is None or not isinstance(prior, Informable):
        return as_released(prior, graph), None
    return as_released(prior.informed_by(beliefs), graph), beliefs


def _v1_sampler(given: Record, prior: Any, preprocessed: dict[str, Any], graph: Graph) -> Record:
    evidence = preprocessed["evidence"].fields
    if given.kind == "own":
        return Record("own graphs", {"sampler": given, "candidates": evidence["candidates"]})
    judged = preprocessed["noise"] is not None or (not graph.num_edges and has_likelihood(prior))
    if given.kind == "redraw" or not judged:
        whole = {
            "hardened": given.fields.get("hardened", False),
            "candidates": evidence["candidates"],
        }
        return Record("whole graphs", whole | {"prior": prior})
    rates = np.zeros((1, 0), np.float32)
    if preprocessed["noise"] is not None:
        rates = preprocessed["noise"].fields["samples"]["spurious_rate"][0]
    fields = {
        "prior": prior,
        "evidence": Record("pair evidence", evidence | {"edges": undirected(graph.edges, graph)}),
        "rates": rates,
        "missing": given.fields["missing_rate"],
        "noisy": 1.0,
        "tempering": _V1_TEMPERING,
        "highest_odds": _V1_HIGHEST_ODDS,
    }
    return Record("conditioned graphs", fields)


def _from_version_2(saved: dict[str, Any], own_prior: Any) -> dict[str, Any]:
    """Format 2 spelt out the default priors and engine, and its samplers listed candidates."""
    model, state = saved["model"].fields, saved["state"].fields
    if model["inference"] == "svi":
        model["inference"] = None
    if model["prior"] == ("mmsbm", "degree-corrected"):
        model["prior"] = None
    state["sampler"].fields.pop("candidates", None)
    del state["edges"].fields["noisy"], state["edges"].fields["undecidable"]
    for fitted in state["priors"]:
        samples = fitted.fields["draws"].fields["samples"]
        if "mark_shares" in samples:
            samples["attribute_shares"] = samples.pop("mark_shares")
    learnt_kinds.from_version_2(model, state)
    return saved | {"holds": "fit"}


UPGRADES: dict[int, Callable[[Any, Any], Any]] = {1: _from_version_1, 2: _from_version_2}
"""From a version to the step that leaves it. Each also takes the user's own prior, if passed."""
