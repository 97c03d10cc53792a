"""A user's main job, in the working folder: read, fit, save, load, export, and the command line."""

from itertools import combinations
from pathlib import Path

import arviz
import numpy as np
import pandas as pd

import bgat_pyro as bp
from bgat_pyro.cli import main

GEXF = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph defaultedgetype="undirected">
<nodes>{nodes}</nodes><edges>{edges}</edges>
</graph></gexf>
"""
SIDES = {"left": "abcdef", "right": "ghijkl"}
TRUTH = {node: side for side, members in SIDES.items() for node in members}
EDGES = [pair for members in SIDES.values() for pair in combinations(members, 2)] + [("f", "g")]


def write_inputs() -> None:
    edges = pd.DataFrame(EDGES, columns=["source", "target"])
    edges.to_csv("edges.csv", index=False)
    edges.to_parquet("edges.parquet")
    nodes = pd.DataFrame({"id": list(TRUTH), "size": np.linspace(0, 1, len(TRUTH))})
    nodes["side"] = nodes["id"].map({node: TRUTH[node] for node in "abkl"})
    nodes.to_csv("nodes.csv", index=False)
    nodes.to_excel("nodes.xlsx", index=False)
    Path("graph.gexf").write_text(
        GEXF.format(
            nodes="".join(f'<node id="{node}"/>' for node in TRUTH),
            edges="".join(f'<edge source="{a}" target="{b}"/>' for a, b in EDGES),
        )
    )


def use_the_library() -> None:
    assert bp.read_graph("graph.gexf").num_edges == len(EDGES)
    assert bp.read_graph("edges.parquet", "nodes.xlsx", "side").num_classes == 2
    graph = bp.read_graph("edges.csv", "nodes.csv", "side")
    assert graph.to_pyg().num_nodes == len(TRUTH)
    fit = bp.BGAT().fit(graph)
    assert dict(zip(graph.ids, graph.classes[fit.probabilities.argmax(1)], strict=True)) == TRUTH
    assert bp.plots.graph(fit).collections

    fit.save("fit.bgat")
    loaded = bp.load("fit.bgat")
    np.testing.assert_array_equal(loaded.probabilities, fit.probabilities)
    exported = loaded.to_arviz()
    exported.to_netcdf("fit.nc")
    assert arviz.from_netcdf("fit.nc").posterior.equals(exported.posterior)


def use_the_command() -> None:
    command = "fit edges.csv --nodes nodes.csv --label side --folds 2 --out results"
    assert main(command.split()) == 0
    assert "\nc,left," in Path("results/predictions.csv").read_text()


if __name__ == "__main__":
    write_inputs()
    use_the_library()
    use_the_command()
