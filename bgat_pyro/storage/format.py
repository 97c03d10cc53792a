"""The current format of a saved fit: each kind of record, its fields, and the class it stands for.

The names in quotes are the format. Change one only with a new version and a step in `upgrades`.
"""

from bgat_pyro.inference import state
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.names import SAVED_KINDS
from bgat_pyro.inference.settings import Averaging, Guidance, Training
from bgat_pyro.inference.stacking.calibration import Calibration
from bgat_pyro.inference.stacking.stack import FittedExpert, Stack
from bgat_pyro.inference.stacking.trust import Trust
from bgat_pyro.models.experts.blocks import FittedBlocks
from bgat_pyro.models.experts.common_neighbours import FittedCommonNeighbours
from bgat_pyro.models.experts.own import FittedOwn
from bgat_pyro.models.experts.plain import FittedLinear
from bgat_pyro.models.experts.propagation import FittedPropagation
from bgat_pyro.models.experts.readout import FittedReadout
from bgat_pyro.models.experts.self_trained import FittedView, FittedViews
from bgat_pyro.models.experts.trees import FittedTrees, Forest
from bgat_pyro.models.inputs.edge_attributes import AttributeCoding, WeightedEdges
from bgat_pyro.models.inputs.embedding import Principal, Reduction
from bgat_pyro.models.inputs.features import Balance, Scales
from bgat_pyro.models.inputs.nodes import FeatureTransforms
from bgat_pyro.models.inputs.position import Spectrum
from bgat_pyro.models.measurements.conditioned import Conditioned
from bgat_pyro.models.measurements.edge_weighting import EdgeWeighting
from bgat_pyro.models.measurements.evidence import PairEvidence
from bgat_pyro.models.measurements.noise import EdgeNoise
from bgat_pyro.models.measurements.unconditioned import OwnGraphs, Redraw, WholeGraphs
from bgat_pyro.models.networks.architectures import GAT, GCN, DiffusedGAT, Task
from bgat_pyro.models.networks.own import OwnArchitecture
from bgat_pyro.models.networks.residual import ResidualGAT
from bgat_pyro.models.protocols import Draws
from bgat_pyro.storage.schema import Kind, Schema

FORMAT = "bgat-pyro fit"
VERSION = 2

_SETTINGS = {
    "model": (
        Config,
        "prior inference sampler classifier guidance training averaging device experts "
        "class_shares",
    ),
    "edge noise": (EdgeNoise, "missing_rate spurious_level"),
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
    "state": (
        state.State,
        "priors sampler weights marginals probabilities held_out points novelty trust edges "
        "attention testimony=attribution learnt",
    ),
    "fitted prior": (state.FittedPrior, "name prior engine draws beliefs"),
    "draws": (Draws, "samples kind stats history"),
    "marginals": (Marginals, "mean variances expected_entropy error kept"),
    "trust": (Trust, "views own_share reach agreement smoothness"),
    "edge answers": (
        state.EdgeAnswers,
        "p_real candidates p_missing rates noisy tampered undecidable",
    ),
    "testimony": (state.Attribution, "experts chance sampled margins without_prior"),
    "expert": (state.ExpertRecord, "name share log_score is_prior edges_only"),
    "conditioned graphs": (
        Conditioned,
        "prior evidence rates missing noisy tempering highest_odds",
    ),
    "pair evidence": (PairEvidence, "edges ratios candidates odds random_pairs"),
    "whole graphs": (WholeGraphs, "prior hardened candidates"),
    "own graphs": (OwnGraphs, "sampler=function candidates"),
}
_LEARNT = {
    "learnt": (
        state.Learnt,
        "transforms spectra links dressing=weighting pool=stack architecture task labels "
        "calibration lens=embedding",
    ),
    "feature transforms": (FeatureTransforms, "balance reduction principal scales"),
    "balance": (Balance, "counted measured typical rarity per_row scales waves"),
    "scales": (Scales, "medians knees means spreads"),
    "reduction": (Reduction, "basis mean"),
    "principal": (Principal, "mean axes variances"),
    "spectrum": (Spectrum, "vectors values joint"),
    "links": (WeightedEdges, "edges trust affinity evidence types ranks reading"),
    "mark reading": (AttributeCoding, "directed type_names quantiles"),
    "dressing": (EdgeWeighting, "links other size"),
    "task": (Task, "classes labels restart"),
    "calibration": (Calibration, "power intercepts"),
    "pool": (Stack, "members=experts intercepts"),
    "member": (FittedExpert, "name scorer weights spread"),
    "views": (FittedViews, "views bridges marked=attributed"),
    "view": (FittedView, "name restart hops principal emphases weights"),
    "blocks": (FittedBlocks, "prior naming marked=attributed"),
    "readout": (FittedReadout, "prior anchors weights"),
    "linear": (FittedLinear, "table weights marked=attributed"),
    "neighbours": (FittedCommonNeighbours, "votes intercepts marked=attributed"),
    "propagation": (FittedPropagation, "rows classes count hops restart marked=attributed"),
    "trees": (FittedTrees, "groves=forests rows classes draws marked=attributed"),
    "grove": (Forest, "roots splits thresholds votes"),
    "own expert": (FittedOwn, "functions name count"),
}

SCHEMA = Schema(
    {name: Kind.of(*entry) for name, entry in (_SETTINGS | _ANSWERS | _LEARNT).items()}
    # The fields of priors and engines are public arguments, which are never renamed.
    | {name: Kind.whole(made) for name, made in SAVED_KINDS.items()}
)
