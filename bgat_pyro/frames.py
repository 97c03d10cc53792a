"""A fit's answers as tables, under the user's own ids and names."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

from bgat_pyro.graph import Graph
from bgat_pyro.inference.equation_11 import Marginals
from bgat_pyro.inference.state import Attribution

_SOURCES = ("from_parameters", "from_graph", "from_weights", "ambiguity")


def identified(graph: Graph, rows: Any, column: str = "id") -> dict[str, pd.Index]:
    """Return the ids of `rows` as `column` and, if the graph has them, their display names."""
    if graph.names is None:
        return {column: graph.ids[rows]}
    return {
        column: graph.ids[rows],
        "name" if column == "id" else f"{column}_name": graph.names[rows],
    }


def node_frame(
    graph: Graph,
    classes: pd.Index,
    probabilities: np.ndarray,
    marginals: Marginals,
    novelty: np.ndarray,
    classified: np.ndarray,
) -> pd.DataFrame:
    """See `Fit.to_frame`. The names come last, where they move no column of earlier releases."""
    given = np.append(graph.classes.to_numpy(object), [None])[graph.labels]
    columns = {
        "id": graph.ids,
        "label": classes[probabilities.argmax(axis=1)],
        "confidence": probabilities.max(axis=1),
        "given_label": pd.Series(given, dtype=object),
    }
    information = entr(marginals.mean).sum(axis=1) - marginals.expected_entropy
    doubts = {
        "entropy": entr(probabilities).sum(axis=1),
        "mutual_information": information.clip(0),
        **dict(zip(_SOURCES, marginals.variances, strict=True)),
        "novelty": novelty,
    }
    by_class = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes])
    frame = pd.concat([pd.DataFrame(columns), by_class, pd.DataFrame(doubts)], axis=1)
    if not classified.all():
        frame["label"] = frame["label"].astype(object).where(classified, None)
        frame.loc[~classified, frame.columns.difference(["id", "label", "given_label"])] = np.nan
    return frame if graph.names is None else frame.assign(name=graph.names)


def row_frame(graph: Graph, rows: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
    """Return `columns` about some nodes, between their ids and any names."""
    named = identified(graph, rows)
    return pd.DataFrame({"id": named.pop("id"), **columns, **named})


def pair_frame(graph: Graph, pairs: np.ndarray, **values: np.ndarray) -> pd.DataFrame:
    """Return `values` about pairs of nodes, between their ends' ids and any names."""
    ends = identified(graph, pairs[:, 0], "source") | identified(graph, pairs[:, 1], "target")
    return pd.DataFrame(
        {"source": ends.pop("source"), "target": ends.pop("target"), **values, **ends}
    )


def label_doubts(graph: Graph, held_out: np.ndarray) -> pd.DataFrame:
    """See `Fit.doubted_labels`. `held_out` are the labelled nodes' logits."""
    rows = np.flatnonzero(graph.labels >= 0)
    given, each = graph.labels[rows], np.arange(len(rows))
    chances = softmax(held_out.astype(float), axis=1)
    doubt = np.where(np.bincount(given)[given] > 1, 1 - chances[each, given], np.nan)
    chances[each, given] = -1
    alternative = graph.classes[chances.argmax(axis=1)]
    frame = row_frame(
        graph,
        rows,
        {"given_label": graph.classes[given], "alternative": alternative, "doubt": doubt},
    )
    return frame.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)


def expert_frame(attribution: Attribution) -> pd.DataFrame:
    """See `Fit.experts`."""
    rows = {
        each.name: (each.share, each.log_score, each.log_score - attribution.chance)
        for each in attribution.experts
    }
    frame = pd.DataFrame.from_dict(rows, "index", columns=["weight", "log_score", "over_chance"])
    return frame.rename_axis("expert").sort_values(["weight", "log_score"], ascending=False)


def label_changes(earlier: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """See `Fit.changed_labels`. Both are frames of nodes."""
    at = pd.Index(earlier["id"], tupleize_cols=False).get_indexer(
        pd.Index(now["id"], tupleize_cols=False)
    )
    before, after = (
        earlier.iloc[at[at >= 0]].reset_index(drop=True),
        now[at >= 0].reset_index(drop=True),
    )
    frame = after[["id", "label", "confidence"]].assign(
        earlier_label=before["label"],
        earlier_confidence=before["confidence"],
        **after.filter(["name"]),
    )
    changed = after["label"].notna() & (
        before["label"].astype(object) != after["label"].astype(object)
    )
    return frame[changed].sort_values(
        "confidence", ascending=False, kind="stable", ignore_index=True
    )
