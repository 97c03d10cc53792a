"""How much memory a fit will need, known before it starts, and how much it may have."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from bgat_pyro.graph import Graph
from bgat_pyro.inference.config import Config

# Bytes at the peak, from the measurements of `benchmarks/speed.py shapes` with a margin.
_FIXED = 150 * 2**20
_PER_NODE, _PER_NODE_AND_CLASS, _PER_NODE_AND_UNIT = 3000, 200, 16
_PER_NODE_CLASS_AND_DRAW = 24
_PER_EDGE, _PER_EDGE_AND_HEAD = 330, 16
_PER_DENSE_VALUE, _PER_SPARSE_VALUE, _PER_FEATURE = 12, 60, 2000
# Up to this size a fit keeps its views, and trains on the whole graph.
_SMALL_NODES, _PER_SMALL_NODE = 50_000, 6000

# The limit and the use of the container, under cgroups 2 and 1.
_CGROUP_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)
_CGROUP_ROOT = Path("/sys/fs/cgroup")


def peak_bytes(config: Config, graph: Graph) -> int:
    """Estimate a fit's peak memory beyond the graph itself, from the sizes of its main arrays."""
    features, classifier = graph.features, config.classifier
    heads = getattr(classifier, "heads", 1)
    if features is None:
        stored = 0
    elif isinstance(features, np.ndarray) or callable(classifier):
        stored = _PER_DENSE_VALUE * graph.num_nodes * graph.num_features
    else:
        stored = _PER_SPARSE_VALUE * features.nnz
    by_class = _PER_NODE_AND_CLASS + _PER_NODE_CLASS_AND_DRAW * config.averaging.weights
    by_node = _PER_NODE + by_class * graph.num_classes
    by_node += _PER_NODE_AND_UNIT * (getattr(classifier, "hidden", 0) or 0) * heads
    attributed = graph.directed or graph.weights is not None or graph.edge_types is not None
    by_edge = (_PER_EDGE + _PER_EDGE_AND_HEAD * heads) * (1 + attributed)
    small = _PER_SMALL_NODE * min(graph.num_nodes, _SMALL_NODES)
    sized = by_node * graph.num_nodes * (1 + attributed) + by_edge * graph.num_edges
    return _FIXED + stored + _PER_FEATURE * graph.num_features + small + sized


def free_bytes() -> int:
    """Return the least of what the machine, the container and the process's own limits leave."""
    free, process = [psutil.virtual_memory().available], psutil.Process()
    for limit, statistics, key in _CGROUP_FILES:
        with suppress(OSError, ValueError, KeyError):  # No such container, or no limit.
            used = dict(map(str.split, (_CGROUP_ROOT / statistics).read_text().splitlines()))[key]
            free.append(int((_CGROUP_ROOT / limit).read_text()) - int(used))
    for name, field in (("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")):
        if hasattr(psutil, name) and (allowed := process.rlimit(getattr(psutil, name))[0]) >= 0:
            free.append(allowed - getattr(process.memory_info(), field))
    return max(min(free), 0)


def check_memory(config: Config, graph: Graph) -> None:
    """Refuse a fit that would run out of memory."""
    if (needed := peak_bytes(config, graph)) > (free := free_bytes()):
        raise MemoryError(
            f"fitting {graph} needs about {needed / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB "
            "is free: use fewer classes, features or nodes, or a larger machine"
        )
