"""The records in which a saved fit keeps its answers, experts and network. See `format`."""

from typing import Any

from bgat_pyro.inference import state
from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.stacking.calibration import Calibration
from bgat_pyro.inference.stacking.stack import FittedExpert, Stack
from bgat_pyro.inference.stacking.trust import Trust
from bgat_pyro.models.experts.blocks import FittedBlocks
from bgat_pyro.models.experts.columns import FittedColumns
from bgat_pyro.models.experts.common_neighbours import FittedCommonNeighbours
from bgat_pyro.models.experts.own import FittedOwn
from bgat_pyro.models.experts.plain import FittedLinear
from bgat_pyro.models.experts.process import FittedProcess
from bgat_pyro.models.experts.propagation import FittedPropagation
from bgat_pyro.models.experts.readout import FittedReadout
from bgat_pyro.models.experts.self_trained import FittedView, FittedViews
from bgat_pyro.models.experts.trees import FittedTrees, Forest
from bgat_pyro.models.inputs.edge_attributes import AttributeCoding, WeightedEdges
from bgat_pyro.models.inputs.edge_weighting import EdgeWeighting
from bgat_pyro.models.inputs.embedding import Principal, Reduction
from bgat_pyro.models.inputs.features import Balance, Scales
from bgat_pyro.models.inputs.nodes import FeatureTransforms
from bgat_pyro.models.inputs.position import Spectrum
from bgat_pyro.models.networks.architectures import Task
from bgat_pyro.models.networks.distilled import Distilled

KINDS = {
    "state": (
        state.State,
        "priors sampler weights marginals probabilities held_out points novelty trust edges "
        "attention testimony=attribution learnt asked",
    ),
    "marginals": (Marginals, "mean variances expected_entropy error kept"),
    "trust": (Trust, "views own_share reach agreement smoothness"),
    "testimony": (state.Attribution, "experts chance margins without_prior"),
    "expert": (state.ExpertRecord, "name share log_score is_prior edges_only"),
    "learnt": (
        state.Learnt,
        "transforms spectra links dressing=weighting pool=stack architecture task labels "
        "calibration lens=embedding distilled",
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
    "distilled": (Distilled, "weights intercepts share"),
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
    "process": (FittedProcess, "frequencies weights attributed"),
    "columns": (FittedColumns, "chosen scales forest"),
    "grove": (Forest, "roots splits thresholds votes"),
    "own expert": (FittedOwn, "functions name count labels"),
}


def from_version_2(model: dict[str, Any], fitted: dict[str, Any]) -> None:
    """Bring the fields of a format 2 fit's `model` and `fitted` state up to these, in place.

    It has no asked nodes and no distilled layer, which are the defaults.
    """
    if (attribution := fitted["testimony"]) is not None:
        del attribution.fields["sampled"]
