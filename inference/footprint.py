"""How much memory a fit will need, known before it starts."""

import numpy as np

from bgat_pyro.graph import Graph
from bgat_pyro.inference.recipe import Recipe
from bgat_pyro.models.networks.architectures import Architecture


def peak_bytes(recipe: Recipe, graph: Graph) -> int:
    """Estimate a fit's peak memory beyond the graph itself, from the sizes of its main arrays."""
    features, classifier = graph.features, recipe.classifier
    width = getattr(classifier, "hidden", 0) * getattr(classifier, "heads", 1)
    if features is None:
        stored = 0
    elif isinstance(features, np.ndarray) or not isinstance(classifier, Architecture):
        stored = 12 * graph.num_nodes * graph.num_features
    else:
        stored = 60 * features.nnz
    by_node = 2500 + 200 * graph.num_classes + 16 * width
    by_edge = 200 + 16 * getattr(classifier, "heads", 1)
    return (
        stored + 2000 * graph.num_features + by_node * graph.num_nodes + by_edge * graph.num_edges
    )
