"""Real fits for the tests of the verdict and the report."""

from functools import cache

import networkx as nx
import numpy as np
from planted import quick

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import planted_graph
from bgat_pyro.cli.commands import validated
from bgat_pyro.output import ties
from bgat_pyro.output.results import collect

MARKUP = ["<b>x</b>", "</script><script>document.title = 'ran'</script>", "{{ 7 * 7 }}", "a" * 300]
SIZE, LABELS, WRONG = 300, 45, 10


@cache
def good_results():
    """Three clear classes called 1, 2 and 3, with one wrong label, at the row `WRONG`."""
    truth = planted_graph(SIZE, classes=3, features=6, signal=3, homophily=0.9, degree=6)
    labels = np.where(np.arange(SIZE) < LABELS, truth.labels, -1)
    labels[WRONG] = (labels[WRONG] + 1) % 3
    names = [*MARKUP[::-1], *(f"Zoë {1000 + row}" for row in range(len(MARKUP), SIZE - 1))]
    graph = bp.Graph(
        truth.edges,
        truth.features,
        labels,
        ids=MARKUP + [f"n{row}" for row in range(len(MARKUP), SIZE)],
        names=[*names, "Søren O’Brien–Łoś"],
        classes=[1, 2, 3],
    )
    graph.account = f"Warning: {MARKUP[0]}"
    return validated(collect(quick().fit(graph), MARKUP[0], ranked=3), None)


@cache
def bad_results():
    """Labels at random, with long ids and class names, and a kind of node that has none."""
    graph = planted_graph(120, classes=2, features=3, signal=0, homophily=0.5, degree=4)
    names = ["<i>c</i>", "a class with quite a long name indeed"]
    labels = [names[row % 2] if row < 24 else None for row in range(120)]
    kinds = np.arange(120) >= 110
    ids = [f"4f1c2a9e-77b0-4d3e-9a65-{row:012}" for row in range(120)]
    graph = bp.Graph(graph.edges, graph.features, labels, ids=ids, node_types=kinds, directed=True)
    return validated(collect(quick().fit(graph), "noise"), None)


@cache
def tie_results():
    """Five cliques of seven, which lack the tie from 0 to 1 and have a false one from 2 to 30."""
    cliques = nx.caveman_graph(5, 7)
    edges = [pair for pair in cliques.edges if pair != (0, 1)] + [(2, 30)]
    graph = bp.Graph(edges, ids=[*(f"person-{row:03}@example.org" for row in range(34)), MARKUP[0]])
    noise = bp.EdgeNoise(0.05, false_rate=0.03)
    return ties.collect(bp.reconstruct(graph, measurement=noise), "cliques")
