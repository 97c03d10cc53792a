"""The current format of a saved fit: each kind of record, its fields, and the class it stands for.

The names in quotes are the format. Change one only with a new version and a step in `upgrades`.
"""

from bgat_pyro.bgat import BGAT
from bgat_pyro.inference import state
from bgat_pyro.inference.classifier.settings import Guidance, Training
from bgat_pyro.inference.equation_11 import Averaging, Marginals
from bgat_pyro.inference.names import SAVED_KINDS
from bgat_pyro.inference.pooling.calibration import Calibration
from bgat_pyro.inference.pooling.pool import Member, Pool
from bgat_pyro.inference.schema import Kind, Schema
from bgat_pyro.inference.trust import Trust
from bgat_pyro.models.edges.conditioned import Conditioned
from bgat_pyro.models.edges.drawn_links import Dressing
from bgat_pyro.models.edges.evidence import PairEvidence
from bgat_pyro.models.edges.marks import Links, MarkReading
from bgat_pyro.models.edges.noise import EdgeNoise
from bgat_pyro.models.edges.unconditioned import OwnGraphs, Redraw, WholeGraphs
from bgat_pyro.models.experts.acquaintances import FittedAcquaintances
from bgat_pyro.models.experts.blocks import FittedBlocks
from bgat_pyro.models.experts.embedding import Principal, Reduction
from bgat_pyro.models.experts.features import Balance, Scales
from bgat_pyro.models.experts.nodes import FeatureTransforms
from bgat_pyro.models.experts.own import FittedOwn
from bgat_pyro.models.experts.plain import FittedLinear
from bgat_pyro.models.experts.position import Spectrum
from bgat_pyro.models.experts.propagation import FittedPropagation
from bgat_pyro.models.experts.readout import FittedReadout
from bgat_pyro.models.experts.self_trained import FittedView, FittedViews
from bgat_pyro.models.experts.trees import FittedTrees, Grove
from bgat_pyro.models.networks.architectures import GAT, GCN, DiffusedGAT, Task
from bgat_pyro.models.networks.own import OwnArchitecture
from bgat_pyro.models.networks.residual import ResidualGAT
from bgat_pyro.models.protocols import Draws

FORMAT = "bgat-pyro fit"
VERSION = 2

_SETTINGS = {
    "model": (
        BGAT,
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
        "attention testimony learnt",
    ),
    "fitted prior": (state.FittedPrior, "name prior engine draws beliefs"),
    "draws": (Draws, "samples kind stats history"),
    "marginals": (Marginals, "mean variances expected_entropy error kept"),
    "trust": (Trust, "views own_share reach agreement smoothness"),
    "edge answers": (
        state.EdgeAnswers,
        "p_real candidates p_missing rates noisy tampered undecidable",
    ),
    "testimony": (state.Testimony, "experts chance sampled margins without_prior"),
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
        "transforms spectra links dressing pool architecture task labels calibration lens",
    ),
    "feature transforms": (FeatureTransforms, "balance reduction principal scales"),
    "balance": (Balance, "counted measured typical rarity per_row scales waves"),
    "scales": (Scales, "medians knees means spreads"),
    "reduction": (Reduction, "basis mean"),
    "principal": (Principal, "mean axes variances"),
    "spectrum": (Spectrum, "vectors values joint"),
    "links": (Links, "edges trust affinity evidence types ranks reading"),
    "mark reading": (MarkReading, "directed type_names quantiles"),
    "dressing": (Dressing, "links other size"),
    "task": (Task, "classes labels restart"),
    "calibration": (Calibration, "power intercepts"),
    "pool": (Pool, "members intercepts"),
    "member": (Member, "name scorer weights spread"),
    "views": (FittedViews, "views bridges marked"),
    "view": (FittedView, "name restart hops principal emphases weights"),
    "blocks": (FittedBlocks, "prior naming marked"),
    "readout": (FittedReadout, "prior anchors weights"),
    "linear": (FittedLinear, "table weights marked"),
    "neighbours": (FittedAcquaintances, "votes intercepts marked"),
    "propagation": (FittedPropagation, "rows classes count hops restart marked"),
    "trees": (FittedTrees, "groves rows classes draws marked"),
    "grove": (Grove, "roots splits thresholds votes"),
    "own expert": (FittedOwn, "functions name count"),
}

SCHEMA = Schema(
    {name: Kind.of(*entry) for name, entry in (_SETTINGS | _ANSWERS | _LEARNT).items()}
    # The fields of priors and engines are public arguments, which are never renamed.
    | {name: Kind.whole(made) for name, made in SAVED_KINDS.items()}
)
