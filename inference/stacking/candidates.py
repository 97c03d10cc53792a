"""Which experts a model asks for."""

from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config, engine_of, priors_of
from bgat_pyro.inference.stacking.prior_experts import (
    BlockExpert,
    PriorFitter,
    ReadoutExpert,
    has_blocks,
    passes_messages,
    with_full_blocks,
)
from bgat_pyro.models.experts import registry
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.experts.registry import Candidate
from bgat_pyro.models.inputs.graph_sample import GraphSample


def prior_fitters(config: Config, graph: Graph, sample: GraphSample) -> list[PriorFitter]:
    """Return each prior with its engine. A block model comes without and with attributes."""
    found: list[PriorFitter] = []
    for name, prior in priors_of(config, graph):
        if config.guidance is None:
            found.append(PriorFitter(name, prior, engine_of(config), graph, config.device))
        elif has_blocks(prior):
            short = config.inference is None and passes_messages(prior)
            engine = engine_of(config, graph if short else None)
            parts = with_full_blocks(prior), engine, graph, config.device, short
            found += [
                BlockExpert(full, *parts, attributed=attributed)
                for attributed, full in registry.variants(name, sample)
            ]
        else:
            found.append(ReadoutExpert(name, prior, engine_of(config), graph, config.device))
    for fitter, name in zip(found, _distinct([each.name for each in found]), strict=True):
        fitter.name = name
    return found


def candidates_for(
    config: Config, fitters: list[PriorFitter], sample: GraphSample, labels: Labels
) -> list[Candidate]:
    """Return the experts to weigh. Without guidance two are heard all the same, for the reports."""
    if config.guidance is None:
        return registry.candidates([registry.SELF_TRAINED, registry.PROPAGATION], sample, labels)
    asked = registry.usual_experts(labels) if config.experts is None else config.experts
    priors = [fitter.candidate(sample) for fitter in fitters if registry.PRIOR in asked]
    candidates = priors + registry.candidates(asked, sample, labels)
    if not candidates:
        raise ValueError(
            f"none of the experts {list(asked)} applies: see docs/model.md for what each needs"
        )
    names = _distinct(
        [
            *(each.name for each in fitters),
            *(candidate.name for candidate in candidates[len(priors) :]),
        ]
    )
    others = zip(candidates[len(priors) :], names[len(fitters) :], strict=True)
    return priors + [candidate._replace(name=name) for candidate, name in others]


def _distinct(names: list[str]) -> list[str]:
    """Number the names that repeat."""
    repeats = (names[:index].count(name) for index, name in enumerate(names))
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True)]
