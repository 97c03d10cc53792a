"""How far to trust a fit, in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bgat_pyro.readers.options import count, some

if TYPE_CHECKING:
    from bgat_pyro.fit import Fit
    from bgat_pyro.output.results import Results

_CONFIDENT = 0.9
_FEW_LABELS = 3


def doubted_edges(fit: Fit) -> np.ndarray | None:
    """Mark the edges more likely spurious than real, if the model has a notion of spurious."""
    return fit.state.edges.p_real < 0.5 if fit.state.sampler.judges_edges else None


def verdict(results: Results) -> list[str]:
    """Return a headline, followed by the sentences that support and qualify it."""
    graph = results.graph
    unlabelled = graph.labels < 0
    sizes = np.bincount(graph.labels[~unlabelled])
    sentences = _accuracy(results)
    if unlabelled.any():
        confidence = results.probabilities[unlabelled].max(axis=1)
        sentences.append(
            f"Of {count(len(confidence), 'unlabelled node')}, the model is at least "
            f"{_CONFIDENT:.0%} confident about {(confidence >= _CONFIDENT).sum():,}, and under 50% "
            f"about {(confidence < 0.5).sum():,}. It can only choose among your classes."
        )
    else:
        sentences.append("Every node has a label, so the doubts are the result to look at.")
    if (scarce := sizes < _FEW_LABELS).any():
        sentences.append(
            f"Fewer than {_FEW_LABELS} labels stand for {some(graph.classes[scarce])}; "
            "more would help most there."
        )
    if results.doubted is None:
        sentences.append(
            "This model does not judge edges: its p_real is only the chance that a drawn graph "
            "holds the edge."
        )
    elif graph.num_edges:
        sentences.append(
            f"Edges more likely spurious than real: {results.doubted.sum():,} of "
            f"{graph.num_edges:,}."
        )
    if results.problems:
        sentences.append(
            f"The checks on the computation found {count(results.problems, 'problem')}; "
            "see the diagnostics."
        )
    return sentences


def _accuracy(results: Results) -> list[str]:
    if results.scores is None or results.held_out is None:
        return [f"Accuracy was not measured ({results.unscored}), so check a sample by eye."]
    ours, *others = results.scores.itertuples()
    held_out = results.held_out
    guess = held_out["given_label"].value_counts().max() / len(held_out)
    measured = f"{ours.accuracy:.0%} right (plausibly {ours.low:.0%} to {ours.high:.0%})"
    if ours.low <= guess:
        headline = (
            f"Do not rely on these predictions yet: {measured} may be no better than a guess."
        )
    else:
        headline = f"On labels that it was not shown, the model was {measured}."
    sentences = [
        headline,
        f"That comes from hiding {len(held_out):,} of your labels, a part at a time. Always "
        f"guessing the commonest class scores {guess:.0%}. The figure carries over to the other "
        "nodes only if those that you labelled are typical of them.",
    ]
    if better := [str(row.Index) for row in others if row.accuracy > ours.high]:
        sentences.append(f"A simpler method did clearly better here: {' and '.join(better)}.")
    confident = held_out[held_out["confidence"] >= _CONFIDENT]
    if len(confident):
        right = int((confident["label"] == confident["given_label"]).sum())
        sentences.append(
            f"Where it was at least {_CONFIDENT:.0%} confident, it got {right:,} of "
            f"{len(confident):,} hidden labels right."
        )
    return sentences
