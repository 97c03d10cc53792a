"""The current format of a saved fit: each kind of record, its fields, and the class it stands for.

The names in quotes are the format. Change one only with a new version and a step in `upgrades`.
"""

from bgat_pyro.inference import state
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.names import SAVED_KINDS
from bgat_pyro.inference.samplers import OwnGraphs, Reconstructed, Redraw, WholeGraphs
from bgat_pyro.inference.settings import Averaging, Guidance, Training
from bgat_pyro.models.measurements.edge_noise import EdgeNoise
from bgat_pyro.models.measurements.reporters import Reporters
from bgat_pyro.models.networks.architectures import GAT, GCN, DiffusedGAT
from bgat_pyro.models.networks.own import OwnArchitecture
from bgat_pyro.models.networks.residual import ResidualGAT
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.protocols import Draws
from bgat_pyro.storage import learnt_kinds, reconstruction_kinds
from bgat_pyro.storage.released_sampler import Conditioned, PairEvidence
from bgat_pyro.storage.schema import Kind, Schema

FORMAT = "bgat-pyro fit"
VERSION = 3

_SETTINGS = {
    "model": (
        Config,
        "prior inference sampler classifier guidance training averaging device experts "
        "class_shares",
    ),
    "edge noise": (EdgeNoise, "missing_rate spurious_level false_rate"),
    "reporters": (Reporters, "returns strengths"),
    "redraw": (Redraw, "hardened"),
    "residual gat": (ResidualGAT, "hidden dropout layers attention_scale"),
    "diffused gat": (DiffusedGAT, "hidden dropout hops attention_scale"),
    "gat": (GAT, "hidden dropout heads attention_scale"),
    "gcn": (GCN, "hidden dropout"),
    "own classifier": (OwnArchitecture, "classifier"),
    "guidance": (Guidance, "offset unlabelled"),
    "training": (Training, "epochs learning_rate weight_decay warm_up refit_every"),
    "averaging": (Averaging, "parameters graphs weights"),
}
_ANSWERS = {
    "fitted prior": (state.FittedPrior, "name prior engine draws beliefs observations cut_short"),
    "observed labels": (ObservedLabels, "rows classes naming repeats"),
    "observed attributes": (ObservedAttributes, "codes count"),
    "draws": (Draws, "samples kind stats history"),
    "edge answers": (
        state.EdgeAnswers,
        "p_real tampered candidates p_missing rates",
    ),
    "conditioned graphs": (
        Conditioned,
        "prior evidence rates missing noisy tempering highest_odds",
    ),
    "pair evidence": (PairEvidence, "edges ratios candidates odds random_pairs"),
    "whole graphs": (WholeGraphs, "prior hardened"),
    "own graphs": (OwnGraphs, "sampler=function"),
    "reconstructed": (Reconstructed, "state"),
}
SCHEMA = Schema(
    {
        name: Kind.of(*entry)
        for name, entry in (
            _SETTINGS | _ANSWERS | learnt_kinds.KINDS | reconstruction_kinds.KINDS
        ).items()
    }
    # The fields of priors and engines are public arguments, which are never renamed.
    | {name: Kind.whole(made) for name, made in SAVED_KINDS.items()}
)
