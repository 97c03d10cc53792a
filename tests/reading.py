"""What the tests of the readers share."""

import numpy as np

from bgat_pyro import read_graph

EDGES = "source,target\na,b\nb,c\nc,d\n"
NODES = "id,topic,size\na,x,1.5\nb,,2.25\nc,,1000\nd,y,-4\n"


def saved(folder, name, content):
    """Write text or bytes, and return the path. Anything else is returned as it is."""
    if not isinstance(content, str | bytes):
        return content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def reader(folder):
    def read(edges=EDGES, nodes=None, label=None, *, file="edges.csv", **options):
        paths = saved(folder, file, edges), saved(folder, "nodes.csv", nodes)
        return read_graph(*paths, label, **options)

    return read


def pairs(graph):
    order = tuple if graph.directed else lambda pair: tuple(sorted(pair))
    return {order(graph.ids[edge]) for edge in graph.edges}


def labels(graph):
    given = zip(graph.ids, graph.labels, strict=True)
    return {node: graph.classes[code] for node, code in given if code >= 0}


def standardised(values):
    values = np.array(values, float)
    return np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))


def weights(graph):
    return dict(zip(map("".join, graph.ids.to_numpy()[graph.edges]), graph.weights, strict=True))


def types(graph):
    names = graph.edge_type_names[graph.edge_types]
    return dict(zip(map("".join, graph.ids.to_numpy()[graph.edges]), names, strict=True))
