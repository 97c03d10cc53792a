"""Fitting a user's own experts again after loading, since what they learnt is code."""

from dataclasses import replace

from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.prediction import sample_for
from bgat_pyro.inference.state import State
from bgat_pyro.models.experts.own import FittedOwn


def with_own_experts(state: State, graph: Graph, config: Config, seed: int) -> State:
    """Return `state` with each own expert of `config` fitted to the labels that it had before."""
    learnt = state.learnt
    if learnt is None or learnt.stack is None:
        return state
    own = [each for each in config.experts or () if not isinstance(each, str)]
    sample, _ = sample_for(graph, graph.features, graph, learnt)
    experts = list(learnt.stack.experts)
    for index, fitted in enumerate(experts):
        if isinstance(scorer := fitted.scorer, FittedOwn):
            alike = [x for x in own if str(getattr(x, "name", type(x).__name__)) == scorer.name]
            # Experts of one name are numbered from the second: "name (2)".
            place = int(fitted.name.removeprefix(scorer.name).strip(" ()") or 1) - 1
            if place < len(alike):
                with isolated(seed):
                    sets = scorer.labels or [learnt.labels]
                    functions = [alike[place].fit(sample, each) for each in sets]
                experts[index] = replace(fitted, scorer=replace(scorer, functions=functions))
    return replace(state, learnt=replace(learnt, stack=replace(learnt.stack, experts=experts)))
