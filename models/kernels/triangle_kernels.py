"""Counting triangles."""

from numpy import ndarray as Array

from bgat_pyro.models.kernels.compiling import kernel


@kernel(ahead="i8[::1], i8[::1], i8[::1]", allocates=False)
def count_triangles(starts: Array, above: Array, marked_by: Array) -> int:
    """Count them in a CSR graph with each edge one way and no cycle. `marked_by` starts at −1."""
    total = 0
    for node in range(len(marked_by)):
        for arc in range(starts[node], starts[node + 1]):
            marked_by[above[arc]] = node
        for arc in range(starts[node], starts[node + 1]):
            for onward in range(starts[above[arc]], starts[above[arc] + 1]):
                total += marked_by[above[onward]] == node
    return total
