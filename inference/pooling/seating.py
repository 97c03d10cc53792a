"""Which experts a recipe asks for."""

import torch

from bgat_pyro.graph import Graph
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.pooling.prior_experts import (
    BlockExpert,
    PriorFitter,
    ReadoutExpert,
    has_blocks,
    with_full_blocks,
)
from bgat_pyro.inference.recipe import Recipe, engine_of, priors_of
from bgat_pyro.models.experts import roster
from bgat_pyro.models.experts.labels import Labels
from bgat_pyro.models.experts.roster import Seat
from bgat_pyro.models.experts.scene import Scene


def prior_fitters(recipe: Recipe, graph: Graph, scene: Scene) -> list[PriorFitter]:
    """Return each prior with its engine. A block model comes without and with the edges' marks."""
    found: list[PriorFitter] = []
    for name, prior in priors_of(recipe):
        if recipe.guidance is None:
            found.append(PriorFitter(name, prior, engine_of(recipe), graph, recipe.device))
        elif has_blocks(prior):
            engine = engine_of(recipe, started=True, classes=graph.num_classes)
            parts = with_full_blocks(prior), engine, graph, recipe.device
            found += [
                BlockExpert(full, *parts, marked=marked)
                for marked, full in roster.variants(name, scene)
            ]
        else:
            found.append(ReadoutExpert(name, prior, engine_of(recipe), graph, recipe.device))
    for fitter, name in zip(found, _distinct([each.name for each in found]), strict=True):
        fitter.name = name
    return found


def seating(
    recipe: Recipe, fitters: list[PriorFitter], scene: Scene, labels: Labels, seed: int
) -> list[Seat]:
    """Return the experts to weigh. Without guidance two are heard all the same, for the reports."""
    if recipe.guidance is None:
        return roster.seats([roster.SELF_TRAINED, roster.PROPAGATION], scene, labels)
    asked = roster.NAMES if recipe.experts is None else recipe.experts
    priors = [fitter.seat(scene) for fitter in fitters]
    if roster.PRIOR not in asked:
        # It has no say in the pool, but its opinion is how a prior learns of the labels.
        with isolated(seed), torch.no_grad():
            for seat in priors:
                seat.adviser.opinion(scene, labels)
        priors = []
    seats = priors + roster.seats(asked, scene, labels)
    if not seats:
        raise ValueError(
            f"none of the experts {list(asked)} applies: see docs/model.md for what each needs"
        )
    names = _distinct(
        [*(each.name for each in fitters), *(seat.name for seat in seats[len(priors) :])]
    )
    others = zip(seats[len(priors) :], names[len(fitters) :], strict=True)
    return priors + [seat._replace(name=name) for seat, name in others]


def _distinct(names: list[str]) -> list[str]:
    """Number the names that repeat."""
    repeats = (names[:index].count(name) for index, name in enumerate(names))
    return [f"{name} ({n + 1})" if n else name for name, n in zip(names, repeats, strict=True)]
