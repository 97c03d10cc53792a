"""Class shares that the user knows, and learning from positive labels alone."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph import Graph, positions
from bgat_pyro.models.inputs.nodes import classified_nodes
from bgat_pyro.models.settings import check_positive

_ROUNDING = 0.011
# A class without labels is taught by this many random nodes for each label, within limits.
_STAND_INS_PER_LABEL, _FEWEST_STAND_INS, _MOST_OF_THE_REST = 3, 100, 0.3


def check_shares(shares: Any) -> dict[Any, float]:
    """Return `shares` as a dict, refusing what cannot be shares."""
    if not hasattr(shares, "items") or not len(shares):
        raise TypeError(f"class_shares must map each class to its share, not be {shares!r}")
    for name, share in shares.items():
        check_positive(f"the share of {name!r}", share, below=1)
    if (total := sum(share for _, share in shares.items())) > 1 + _ROUNDING:
        raise ValueError(f"class_shares sum to {total:g}, which is more than 1")
    return {name: float(share) for name, share in shares.items()}


def with_shares(
    graph: Graph, given: Mapping[Any, float] | None, seed: int
) -> tuple[Graph, Graph, np.ndarray | None]:
    """Return the graph with all its classes, the one to learn from, and the shares in class order.

    One class may have a share and no label. Random unlabelled nodes then stand in for it. A few
    of them belong to other classes, which blurs the boundary but does not move the ranking.
    """
    if given is None or not graph.num_classes:
        return graph, graph, None
    graph = graph.keep_labels(graph.labels >= 0)
    shares = _completed(given, graph.classes.tolist())
    values = np.array(list(shares.values())) / sum(shares.values())
    if len(shares) == graph.num_classes:
        return graph, graph, values
    shown, taught = copy.copy(graph), copy.copy(graph)
    shown.classes = taught.classes = pd.Index(list(shares), tupleize_cols=False)
    rest = np.flatnonzero((graph.labels < 0) & classified_nodes(graph))
    if not len(rest):
        raise ValueError(f"every node is labelled, and none as {shown.classes[-1]!r}")
    wanted = max(_FEWEST_STAND_INS, _STAND_INS_PER_LABEL * int((graph.labels >= 0).sum()))
    count = min(wanted, max(int(_MOST_OF_THE_REST * len(rest)), 1))
    taught.labels = graph.labels.copy()
    taught.labels[np.random.default_rng(seed).permutation(rest)[:count]] = graph.num_classes
    return shown, taught, values


def _completed(given: Mapping[Any, float], classes: list[Any]) -> dict[Any, float]:
    """Return a share for each of `classes`, and last for any class that has no label."""
    places = positions(pd.Index(classes, tupleize_cols=False), list(given))
    named = {
        name if at < 0 else classes[at]: given[name] for name, at in zip(given, places, strict=True)
    }
    lacking, extra = (
        [name for name in classes if name not in named],
        [name for name in named if name not in classes],
    )
    rest, listed = 1 - sum(named.values()), ", ".join(map(repr, classes))
    if len(lacking) > 1 or (lacking and (extra or rest <= 0)):
        raise ValueError(f"class_shares has no share for {lacking[0]!r}; the classes are {listed}")
    if len(extra) > 1:
        raise ValueError(
            f"only one class can be without labels, not both {extra[0]!r} and {extra[1]!r}"
        )
    if lacking:
        named[lacking[0]] = rest
    elif len(named) == 1:
        named[name := f"not {classes[0]}"] = rest
        extra = [name]
    elif rest > _ROUNDING:
        raise ValueError(f"class_shares sum to {1 - rest:g}, not 1")
    return {name: named[name] for name in [*classes, *extra]}
