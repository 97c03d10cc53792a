"""What each part adds, against a control that differs in that part alone."""

from dataclasses import replace

import pandas as pd
from common import main, over, seeds, show
from hard_cases import measured
from kinds import fitted
from suite import KINDS, load

import bgat_pyro as bp
from bgat_pyro.benchmark.simulation import corrupted, planted_graph
from bgat_pyro.models.experts.registry import NAMES

DEFAULT = bp.BGAT()
CONTROLS = {
    "block structure (one community)": replace(DEFAULT, prior=bp.MMSBM(communities=1)),
    **{
        name: replace(DEFAULT, experts=[other for other in NAMES if other != name])
        for name in NAMES
    },
    # A network whose last layer stays at its start of zero.
    "the network": replace(DEFAULT, training=bp.Training(epochs=1, learning_rate=1e-12)),
    "attention (uniform weights)": replace(DEFAULT, classifier=bp.ResidualGAT(attention_scale=0)),
    "the noise model": replace(DEFAULT, sampler=lambda params, graph, generator: graph.edges),
}
SIMULATED = {
    "faint blocks": {"homophily": 0.55, "features": 0},
    "blocks that avoid themselves": {"homophily": 0.0, "signal": 0.5},
}


def without(dataset: str, budget: str, part: str, seed: int) -> dict[str, float]:
    name, noisy = dataset.removeprefix("noisy "), dataset.startswith("noisy ")
    graph = planted_graph(seed=seed, **SIMULATED[name]) if name in SIMULATED else load(name)
    graph = corrupted(graph, 1, 0, seed) if noisy else graph
    return {"score": measured(CONTROLS.get(part, DEFAULT), graph, budget, seed)}


def losses(part: str, problems: dict[str, str], count: int) -> dict[str, str]:
    """Return the default's score and the paired change without `part`, for each graph's budget."""
    found = {}
    for name, budget in problems.items():
        grid = {"dataset": [name], "budget": [budget]}
        control = over(without, **grid, part=[part], seed=seeds(count))["score"]
        if name in SIMULATED or name.startswith("noisy "):
            whole = over(without, **grid, part=["nothing"], seed=seeds(count))["score"]
        else:
            whole = over(fitted, **grid, seed=seeds(count))["score"]
        error = f" ± {(control - whole).sem():.1f}" if count > 1 else ""
        found[f"{name}, {budget}"] = f"{whole.mean():.1f} | {(control - whole).mean():+.1f}{error}"
    return found


def report(parts: dict[str, tuple[dict[str, str], int]]) -> None:
    rows = {
        (part, where): cell.split(" | ")
        for part, each in parts.items()
        for where, cell in losses(part, *each).items()
    }
    show(pd.DataFrame(rows, ["BGAT()", "Change without it"]).T)


def posterior() -> None:
    """The block structure and the noise model, over 5 splits."""
    problems = dict.fromkeys((*KINDS, "cora", *SIMULATED), "5")
    report(
        {
            "block structure (one community)": (problems, 5),
            "the noise model": ({"noisy cora": "5"}, 5),
        }
    )


def experts() -> None:
    """Each expert where it should matter most, over 3 splits."""
    where = {
        "self-trained": ("cora", "5"),
        "propagation": ("lastfm", "5"),
        "neighbours": ("amherst_gender", "10%"),
        "roles": ("airports_usa", "5"),
        "position": ("school", "1"),
        "hops": ("minesweeper", "20"),
        "trees": ("fly_larva", "50%"),
    }
    report({name: (dict([problem]), 3) for name, problem in where.items()})


def network() -> None:
    """The network and its attention, over 2 splits."""
    many = dict.fromkeys(
        ("minesweeper", "treebank+direction", "fly_larva+direction+weights"), "50%"
    )
    report({"the network": (many | {"cora": "5"}, 2), "attention (uniform weights)": (many, 2)})


if __name__ == "__main__":
    main(posterior, experts, network)
