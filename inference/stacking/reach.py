"""How the weight falls on the ways of using the edges, and how far that makes scores go."""

from bgat_pyro.inference.stacking.stacker import Stacker
from bgat_pyro.models.experts.registry import PROPAGATION
from bgat_pyro.models.experts.views import VIEWS

_PROPAGATION_VIEW = "labels of near nodes"
# No walk is taken to restart less often than this.
_LEAST_RESTART = 0.1


def view_shares(stacker: Stacker) -> dict[str, float]:
    """Return the share of the weight on each self-trained view, and on each other expert."""
    shares = {_PROPAGATION_VIEW: 0.0}
    total = max(float(stacker.weights.sum()), 1e-30)
    for candidate, cross_fit, weight in zip(
        stacker.candidates, stacker.cross_fits, stacker.weights, strict=True
    ):
        name = _PROPAGATION_VIEW if candidate.name.startswith(PROPAGATION) else candidate.name
        for part, share in (cross_fit.parts or {name: 1.0}).items():
            shares[part] = shares.get(part, 0.0) + share * float(weight) / total
    return shares


def restart_of(stacker: Stacker) -> float:
    """Return how often a walk should restart. Views that assume no agreement stay put."""
    restarts = {
        name: max(view.restart, _LEAST_RESTART) for name, view in VIEWS.items() if view.hops
    }
    restarts[_PROPAGATION_VIEW] = _LEAST_RESTART
    return 1 - sum(
        share * (1 - restarts.get(name, 1)) for name, share in view_shares(stacker).items()
    )
