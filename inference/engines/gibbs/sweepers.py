"""Which chain samples which model. Each is written for one model, and serves no other."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bgat_pyro.inference.engines.gibbs.chain import BlockChain, ClosureChain, WeightedChain
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.abilities import Sweeper, is_written_for, states_same_model
from bgat_pyro.models.priors.closure import TriadicClosure
from bgat_pyro.models.priors.degree_corrected import DegreeCorrected
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.protocols import Params

CHAINS = {TriadicClosure: ClosureChain, DegreeCorrected: WeightedChain, MMSBM: BlockChain}


def sweeper_for(model: Any) -> Callable[[Params, np.random.Generator], Sweeper] | None:
    """Return what makes a chain on `model` from a start, if any sweeps describe that model."""
    if not isinstance(model, JointModel) or model.measurement is not None:
        return None
    prior, observed = model.prior, [type(each) for each in model.observations]
    if is_written_for(prior, "sweeper", "model", "edge_probabilities"):
        return partial(prior.sweeper, model)
    if len(observed) > len({ObservedLabels, ObservedAttributes}.intersection(observed)):
        return None
    chains = (chain for family, chain in CHAINS.items() if states_same_model(prior, family))
    return next((partial(chain, model) for chain in chains), None)
