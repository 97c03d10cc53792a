"""Arithmetic on short vectors inside kernels, where NumPy's functions would allocate."""

from typing import Any

from bgat_pyro.models.kernels.compiling import kernel


@kernel(allocates=False)
def multiply(vector: Any, matrix: Any, product: Any) -> None:
    for k in range(len(product)):
        product[k] = 0
    for m in range(len(vector)):
        weight = vector[m]
        if weight != 0:
            for k in range(len(product)):
                product[k] += weight * matrix[m, k]


@kernel(allocates=False)
def dot(first: Any, second: Any) -> float:
    total = 0.0
    for k in range(len(first)):
        total += first[k] * second[k]
    return total


@kernel(allocates=False)
def add_up(values: Any) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    return total


@kernel(allocates=False)
def largest(values: Any) -> float:
    top = values[0]
    for k in range(len(values)):
        top = max(top, values[k])
    return top


@kernel(allocates=False)
def choose(weights: Any, generator: Any) -> int:
    """Return an index drawn in proportion to `weights`."""
    wanted = generator.random() * add_up(weights)
    for k in range(len(weights) - 1):
        wanted -= weights[k]
        if wanted < 0:
            return k
    return len(weights) - 1
