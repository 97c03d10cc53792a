"""Belief propagation in a block model."""

import math

from numpy import ndarray as Array

from bgat_pyro.models.kernels.compiling import kernel


@kernel(
    ahead="i8[::1], i4[::1], f4[::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], "
    "f8[:, ::1], f8[:, ::1]",
    allocates=False,
)
def sweep_beliefs(
    starts: Array,
    opposite: Array,
    trust: Array,
    sizes: Array,
    evidence: Array,
    rates: Array,
    heard: Array,
    beliefs: Array,
    sent: Array,
    work: Array,
) -> None:
    """Update each node in turn, and the message that it sends along each of its arcs.

    `heard` holds what each arc's row hears from its column, which leaves out what that node heard
    back. `rates` are relative to a random graph, and an untrusted edge is heard as a random one.
    `sent` holds the message of each arc's row, before the rates. The first row of `work` is the
    expected rate from each block to all nodes, by their `sizes`.
    """
    count, total = len(rates), 0.0
    field, belief, message = work[0], work[1], work[2]
    for node in range(len(sizes)):
        total += sizes[node]
    for node in range(len(sizes)):
        least = field[0]
        for k in range(count):
            least = min(least, field[k])
        for k in range(count):
            belief[k] = evidence[node, k] * math.exp(max(sizes[node] * (least - field[k]), -300.0))
        for arc in range(starts[node], starts[node + 1]):
            mass = 0.0
            for k in range(count):
                belief[k] *= heard[arc, k]
                mass += belief[k]
            # Divisions are most of the time, so they wait until the product might leave the range.
            if not 1e-40 < mass < 1e40 or arc + 1 == starts[node + 1]:
                for k in range(count):
                    belief[k] = belief[k] / mass + 1e-200
        for k in range(count):
            change = sizes[node] / total * (belief[k] - beliefs[node, k])
            beliefs[node, k] = belief[k]
            for other in range(count):
                field[other] += change * rates[k, other]
        for arc in range(starts[node] + 1, starts[node + 1]):
            mass, back = 0.0, opposite[arc]
            for k in range(count):
                message[k] = belief[k] / heard[arc, k]
                mass += message[k]
                heard[back, k] = 1.0 - trust[arc]
            scale = 1.0 / mass
            for k in range(count):
                sent[arc, k] = message[k] * scale
                share = trust[arc] * sent[arc, k]
                for other in range(count):
                    heard[back, other] += share * rates[k, other]
