"""Time and peak memory of 50 SVI steps on an informed MMSBM, up to a million nodes."""

import resource
import time

import numpy as np

import bgat_pyro as bp

CLASSES, DEGREE, HOMOPHILY = 10, 10, 0.8


def planted(nodes: int) -> tuple[bp.Graph, np.ndarray]:
    """Return a graph whose node i has class i mod 10, and beliefs that are right for 73%."""
    generator = np.random.default_rng(0)
    source, target = generator.integers(nodes, size=(2, nodes * DEGREE // 2))
    same = generator.random(len(source)) < HOMOPHILY
    target[same] += source[same] % CLASSES - target[same] % CLASSES
    guess = np.where(generator.random(nodes) < 0.7, np.arange(nodes), target[:nodes] + source[::5])
    beliefs = (0.7 * np.eye(CLASSES, dtype=np.float32) + 0.03)[guess % CLASSES]
    return bp.Graph(np.column_stack([source, target]), ids=range(nodes)), beliefs


def main() -> None:
    for nodes in (1_000, 10_000, 100_000, 1_000_000):
        graph, beliefs = planted(nodes)
        began = time.process_time()
        posterior = bp.fit_prior(bp.MMSBM().informed_by(beliefs), graph, bp.SVI(50, draws=4))
        fitted = time.process_time()
        edges = posterior.sample_graphs(1)[0].num_edges
        drawn = time.process_time()
        right = np.mean(posterior.memberships.argmax(1) == np.arange(nodes) % CLASSES)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{nodes:>9,} nodes: fit {fitted - began:.1f} s, {right:.1%} placed; a graph of "
            f"{edges:,} edges in {drawn - fitted:.2f} s; peak {peak:.2f} GiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
