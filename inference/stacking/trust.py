"""A summary, for people, of what a fit made of the edges."""

from dataclasses import dataclass

import numpy as np

from bgat_pyro.inference.stacking.reach import restart_of, view_shares
from bgat_pyro.inference.stacking.stacker import Stacker
from bgat_pyro.models.experts.views import VIEWS
from bgat_pyro.models.inputs.graph_sample import GraphSample

# How much the own features count for an expert that sees them beside the edges.
_MIXED_OWN_SHARE = 0.33
_CLEAR_AGREEMENT = 0.05


@dataclass(frozen=True, repr=False)
class Trust:
    """What a fit inferred about the worth of the edges.

    Attributes
    ----------
    views
        The share of the stack's weight on each way of combining features and edges: the views of
        the self-trained expert, and each other expert.
    own_share
        How much a node's own features count against what reaches it over edges, from 0 to 1.
    reach
        The mean number of hops over which linked nodes are taken to agree.
    agreement
        How much more often than chance linked nodes get one class: 1 always, 0 as by chance,
        negative if linked nodes tend to differ. Propagation itself raises it.
    smoothness
        The correlation between a node's leading feature components and its neighbours'.
    """

    views: dict[str, float]
    own_share: float
    reach: float
    agreement: float
    smoothness: float

    def __repr__(self) -> str:
        best = max(self.views, key=lambda name: self.views[name])
        kind = "agree" if self.agreement > 0 else "differ"
        clear = abs(self.agreement) > _CLEAR_AGREEMENT
        links = f"tend to {kind}" if clear else "agree no more than by chance"
        return (
            f"Best view: {best} (weight {self.views[best]:.0%}). A node's own features count for "
            f"{self.own_share:.0%}, and scores travel {self.reach:.1f} hops on average. "
            f"Linked nodes {links} ({self.agreement:+.2f})."
        )


def summarise(stacker: Stacker, sample: GraphSample, guesses: np.ndarray) -> Trust:
    """Return the trust that goes with the stack's weights and these predicted classes."""
    ends, agreement, views = guesses[sample.edges], 0.0, view_shares(stacker)
    if len(ends):
        chance = np.square(np.bincount(ends.ravel()) / ends.size).sum()
        agreement = float(((ends[:, 0] == ends[:, 1]).mean() - chance) / max(1 - chance, 1e-9))
    mixed = _MIXED_OWN_SHARE * (sample.nodes.transforms is not None)
    own = {candidate.name: mixed * (not candidate.edges_only) for candidate in stacker.candidates}
    own |= {name: view.restart for name, view in VIEWS.items()}
    own_share = sum(share * own.get(name, 0) for name, share in views.items())
    return Trust(
        views, own_share, max(1 / restart_of(stacker) - 1, 0.0), agreement, sample.smoothness
    )
