"""The experts that ship, by name, and the prior weight of each in the stack."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bgat_pyro.models.experts.columns import Columns
from bgat_pyro.models.experts.common_neighbours import CommonNeighbours
from bgat_pyro.models.experts.cross_fitting import CrossFittedExpert
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.experts.own import OwnExpert
from bgat_pyro.models.experts.plain import Linear
from bgat_pyro.models.experts.process import Process
from bgat_pyro.models.experts.propagation import Propagation
from bgat_pyro.models.experts.self_trained import SelfTrained
from bgat_pyro.models.experts.trees import Trees
from bgat_pyro.models.experts.views import ROUGH
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.protocols import Expert
from bgat_pyro.models.settings import label

PRIOR = "prior"
SELF_TRAINED = "self-trained"
PROPAGATION = "propagation"

LogPriorWeights = tuple[float, float]
"""A prior log weight where features are absent or rough across edges, and where they are smooth."""

BLOCK_LOG_PRIOR = {False: (0.7, 0.0), True: (1.5, 0.0)}
"""Of a block model, without and with degree correction."""
OWN_LOG_PRIOR = (1.5, 3.0)
"""Of whatever a user has written."""
ABSTENTION_LOG_PRIOR = (2.0, 3.0)
"""Of the account that nothing predicts the classes."""
# Attributes are used only once they have shown a pattern, so the experts that see them start ahead.
_ATTRIBUTED_LEAD = 1.0

# Stacking trusts self-training fully from this smoothness of the features across edges.
_VERY_SMOOTH = 0.4


def _always(sample: GraphSample, labels: Labels) -> bool:
    return True


def _has_edges(sample: GraphSample, labels: Labels) -> bool:
    return len(sample.edges) > 0


def _has_features(sample: GraphSample, labels: Labels) -> bool:
    return sample.nodes.transforms is not None


def _has_label_pairs(sample: GraphSample, labels: Labels) -> bool:
    """With one label to a class, a tree's every split is a guess."""
    return bool(labels.checkable.any())


@dataclass(frozen=True)
class Shipped:
    """How to make one of our experts, with or without attributes, and where it `applies`."""

    make: Callable[[bool], CrossFittedExpert]
    log_prior_weights: LogPriorWeights
    applies: Callable[[GraphSample, Labels], bool]


SHIPPED = {
    SELF_TRAINED: Shipped(SelfTrained, (1.0, 7.0), _always),
    PROPAGATION: Shipped(Propagation, (0.0, 1.5), _has_edges),
    "neighbours": Shipped(CommonNeighbours, (0.0, 0.0), _has_edges),
    "roles": Shipped(partial(Linear, "roles"), (0.0, -2.0), _has_edges),
    "process": Shipped(Process, (3.0, 2.0), _always),
    "columns": Shipped(lambda attributed: Columns(), (2.0, 2.0), _has_label_pairs),
    "position": Shipped(partial(Linear, "position"), (0.0, 0.0), _has_edges),
    "hops": Shipped(partial(Linear, "hops"), (1.5, 1.0), _has_features),
    "trees": Shipped(Trees, (1.0, 1.0), _has_label_pairs),
}
NAMES = (PRIOR, *SHIPPED)
DEFAULT = tuple(name for name in NAMES if name not in ("position", "hops"))
"""Those two are kernels of the process, which does their work."""

# With fewer labels, the process fits them by their roles, and no fold can show it wrong.
_LEAST_FOR_PROCESS = 10


def usual_experts(labels: Labels) -> list[str]:
    """Return the names of the experts that run unless others are named."""
    enough = len(labels.rows) >= _LEAST_FOR_PROCESS
    return [name for name in DEFAULT if enough or name != "process"]


class Candidate(NamedTuple):
    """An expert as stacking meets it. `edges_only` marks one that sees no features."""

    name: str
    expert: CrossFittedExpert
    log_prior: float
    edges_only: bool = False
    is_prior: bool = False


def check_experts(experts: Any) -> tuple[Any, ...]:
    """Return `experts` as a tuple, refusing what is neither a known name nor an `Expert`."""
    experts = (experts,) if isinstance(experts, str | Expert) else tuple(experts)
    if not experts:
        raise ValueError("experts is empty: for the network alone, use guidance=None")
    for expert in experts:
        if isinstance(expert, type):
            raise TypeError(f"an expert must be an object, not a class: write {expert.__name__}()")
        if isinstance(expert, str) and expert not in NAMES:
            close = get_close_matches(expert.lower(), NAMES, 1)
            hint = f" (did you mean {close[0]!r}?)" if close else ""
            raise ValueError(f"unknown expert {expert!r}{hint}: choose from {', '.join(NAMES)}")
        if not isinstance(expert, str | Expert):
            raise TypeError(f"{label(expert)} is no expert: it lacks the method fit")
    return experts


def candidates(experts: Sequence[Any], sample: GraphSample, labels: Labels) -> list[Candidate]:
    """Return those of `experts` that can say anything about this graph, the priors aside."""
    found = []
    for expert in experts:
        if not isinstance(expert, str):
            name = str(getattr(expert, "name", type(expert).__name__))
            found.append(Candidate(name, OwnExpert(expert, name), log_prior(OWN_LOG_PRIOR, sample)))
        elif (ours := SHIPPED.get(expert)) and ours.applies(sample, labels):
            found += [
                Candidate(
                    name,
                    ours.make(attributed),
                    log_prior(ours.log_prior_weights, sample, attributed),
                    ours.applies is _has_edges,
                )
                for attributed, name in variants(expert, sample)
                if not (attributed and expert == "columns")
            ]
    return found


def variants(name: str, sample: GraphSample) -> list[tuple[bool, str]]:
    """Return an expert's name without attributes and, if the graph's have a pattern, with them."""
    attributes = sample.links.reading.names
    return [
        (False, name),
        *([(True, f"{name}, with {' and '.join(attributes)}")] if attributes else []),
    ]


def log_prior(
    log_prior_weights: LogPriorWeights, sample: GraphSample, attributed: bool = False
) -> float:
    """Return an expert's prior log weight on this graph."""
    return (
        float(np.interp(sample.smoothness, [ROUGH, _VERY_SMOOTH], log_prior_weights))
        + _ATTRIBUTED_LEAD * attributed
    )
