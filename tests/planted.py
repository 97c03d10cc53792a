"""Small planted problems and a quick model, shared by the classifier's tests."""

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.benchmark.splits import split

QUICK = {"training": bp.Training(epochs=12), "averaging": bp.Averaging(2, 2, 2)}


def problem(nodes=240, labels=5, seed=0, **settings):
    """Return the visible graph, and a function that scores a fit on the hidden labels."""
    graph = planted_graph(
        nodes, seed=seed, **{"classes": 3, "features": 20, "signal": 2} | settings
    )
    visible, test = split(graph, labels, seed)

    def accuracy(fit):
        return (fit.probabilities.argmax(1) == graph.labels)[test].mean()

    accuracy.truth, accuracy.test = graph.labels, test
    return visible, accuracy


def quick(**settings):
    return bp.BGAT(**QUICK | settings)


def alone(**settings):
    """A model whose logits are the network's only, so that no expert can hide a fault in it."""
    network = {"guidance": bp.Guidance(offset=0), "training": bp.Training(40, learning_rate=0.1)}
    return quick(**network | settings)
