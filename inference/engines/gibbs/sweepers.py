"""Which chain samples which model. Each is written for one model, and serves no other."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bgat_pyro.inference.engines.gibbs.chain import BlockChain, ClosureChain, WeightedChain
from bgat_pyro.models.joint import JointModel
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.abilities import NoSweeps, Sweeper, is_written_for, states_same_model
from bgat_pyro.models.priors.closure import TriadicClosure
from bgat_pyro.models.priors.degree_corrected import DegreeCorrected
from bgat_pyro.models.priors.mmsbm import MMSBM
from bgat_pyro.models.protocols import Params
from bgat_pyro.models.settings import label

CHAINS = {TriadicClosure: ClosureChain, DegreeCorrected: WeightedChain, MMSBM: BlockChain}


def sweeper_for(model: JointModel) -> Callable[[Params, np.random.Generator], Sweeper]:
    """Return what makes a chain on `model` from a start, or raise `NoSweeps`."""
    prior, observed = model.prior, {type(each) for each in model.observations}
    if model.measurement is None:
        if is_written_for(prior, "sweeper", "model", "edge_probabilities"):
            return partial(prior.sweeper, model)
        for family, chain in CHAINS.items():
            if states_same_model(prior, family) and observed <= {
                ObservedLabels,
                ObservedAttributes,
            }:
                return partial(chain, model)
    raise NoSweeps(
        f'the engine "gibbs" has no sweeps for this model of {label(prior)}. '
        '"svi", "nuts" and "langevin" fit any prior'
    )
