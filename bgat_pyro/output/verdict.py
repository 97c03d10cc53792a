"""How far to trust a fit, in plain words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from bgat_pyro.inference.summaries.estimates import open_rows
from bgat_pyro.readers.options import count, some

if TYPE_CHECKING:
    import pandas as pd

    from bgat_pyro.checks.diagnosis import Finding
    from bgat_pyro.output.results import Results

Grade = Literal["good", "caution", "unknown", "bad"]
BANNERS: dict[Grade, str] = {
    "good": "Checks passed",
    "caution": "Use with care",
    "unknown": "Accuracy unknown",
    "bad": "Do not rely on this fit",
}
# With one of these, the labels cannot speak for the other nodes. The gravest is first.
_LABEL_FINDINGS = (
    "labelled_edges_contradict",
    "nodes_fit_no_class",
    "labels_unlike_other_nodes",
    "class_predicted_nowhere",
)
_CONFIDENT = 0.9
_FEW_LABELS = 3
# A class is poorly found under this recall, and well ranked from this area under the ROC curve.
POOR_RECALL, _GOOD_RANKING = 0.34, 0.8
_SHORT_LIST = 100
# Once one class holds this share of the labels, accuracy cannot show that the others are found.
_LOPSIDED = 2 / 3
# Standard errors by which the area under the ROC curve must then beat chance.
_CLEAR_RANKING = 2.5
# A class with this many times its share among the labels has too high a held-out precision.
_OVERSAMPLED = 2


@dataclass(frozen=True)
class Verdict:
    """A `headline`, the `cautions` that weaken it, and further `facts`."""

    grade: Grade
    headline: str
    cautions: list[str]
    facts: list[str]

    @property
    def banner(self) -> str:
        """The grade in words."""
        return BANNERS[self.grade]


def verdict(results: Results) -> Verdict:
    """Judge a fit by its held-out scores, its findings and its own estimate, in that order."""
    found = {each.name: worded(each) for each in results.diagnosis}
    unlike = [found.pop(name) for name in _LABEL_FINDINGS if name in found]
    cautions, guessing = [*found.values(), *_weaknesses(results)], _like_a_guess(results)
    facts = [*_confidence(results), *_lists(results), *_edges(results)]
    if not unlike:
        cautions, facts = [*_one_class_dominates(results), *cautions], [*_held_out(results), *facts]
    if grave := [*guessing, *unlike]:
        return Verdict("bad" if guessing else "unknown", grave[0], [*grave[1:], *cautions], facts)
    if results.estimate is None and results.validation is None:
        return Verdict("unknown", cautions[-1], cautions[:-1], facts)
    return Verdict("caution" if cautions else "good", _accuracy(results), cautions, facts)


def worded(finding: Finding) -> str:
    """Return a finding with its advice."""
    return f"{finding.message} {finding.advice}".strip()


def _plausibly(row: pd.Series) -> str:
    return f"{row['accuracy']:.0%} right (plausibly {row['low']:.0%} to {row['high']:.0%})"


def _accuracy(results: Results) -> str:
    sentences = []
    if results.estimate is not None:
        nodes = count(len(open_rows(results.fit)), "unlabelled node")
        sentences.append(
            f"On the {nodes}, expect to be {_plausibly(results.estimate)}, if your classes cover "
            "them all."
        )
    if results.validation is not None:
        ours = results.validation.summary.iloc[0]
        sentences.append(f"On labels that it was not shown, the model was {_plausibly(ours)}.")
    return " ".join(
        [*sentences, f"Always guessing the commonest class scores {results.guess:.0%}."]
    )


def _like_a_guess(results: Results) -> list[str]:
    if results.validation is None:
        return []
    ours, guess = results.validation.summary.iloc[0], results.guess
    if ours["low"] > guess or _tells_the_rare_apart(results):
        return []
    return [
        f"On labels that it was not shown, the model was {_plausibly(ours)}. That may be no "
        f"better than always guessing the commonest class ({guess:.0%})."
    ]


def _tells_the_rare_apart(results: Results) -> bool:
    """Return whether one class has most labels, and the others clearly rank apart from it."""
    assert results.validation is not None
    classes = results.validation.classes
    top, total = classes.iloc[classes["labels"].argmax()], classes["labels"].sum()
    if not _LOPSIDED * total <= top["labels"] < total:
        return False
    error = np.sqrt((total + 1) / (12 * top["labels"] * (total - top["labels"])))  # Mann-Whitney's
    return bool(top["roc_auc"] >= max(_GOOD_RANKING, 0.5 + _CLEAR_RANKING * error))


def _one_class_dominates(results: Results) -> list[str]:
    shares, scores = results.shares["share"], results.estimate
    if scores is None and results.validation is not None:
        scores = results.validation.summary.iloc[0]
    if scores is None or scores["low"] > shares.max():
        return []
    return [
        f"Calling every node {some([shares.idxmax()])} would be about {shares.max():.0%} right, "
        "so judge this fit by its results for each class."
    ]


def _weaknesses(results: Results) -> list[str]:
    classes, sentences = results.classes, []
    if (scarce := classes["labels"].between(1, _FEW_LABELS - 1)).any():
        sentences.append(
            f"Fewer than {_FEW_LABELS} labels stand for {some(classes.index[scarce])}; "
            "more would help most there."
        )
    if results.validation is None:
        return [
            *sentences,
            f"Accuracy was not measured on your labels ({results.unscored}), so check a sample.",
        ]
    ours, *others = results.validation.summary.itertuples()
    if better := [str(row.Index) for row in others if row.accuracy > ours.high]:
        sentences.append(f"A simpler method did clearly better here: {' and '.join(better)}.")
    if (missed := (classes["recall"] < POOR_RECALL) & ~scarce).any():
        sentences.append(f"It missed most hidden labels of {some(classes.index[missed])}.")
        ranked = missed & (classes["roc_auc"] >= _GOOD_RANKING)
        if ranked.any() and classes["predicted"].any():
            sentences[-1] += f" It does rank {some(classes.index[ranked])} well: see --rank."
    return sentences


def _held_out(results: Results) -> list[str]:
    if results.validation is None:
        return []
    held_out = results.validation.predictions
    sentences = [f"The check hid {len(held_out):,} of your labels, a part at a time."]
    if len(confident := held_out[held_out["confidence"] >= _CONFIDENT]):
        right = int((confident["label"] == confident["given_label"]).sum())
        sentences.append(
            f"Where it was at least {_CONFIDENT:.0%} confident, it got {right:,} of "
            f"{len(confident):,} hidden labels right."
        )
    labels, shares = results.classes["labels"], results.classes["share"]
    if (favoured := labels / labels.sum() > _OVERSAMPLED * shares).any():
        sentences.append(
            f"Your labels hold far more of {some(labels.index[favoured])} than the graph does, so "
            "expect a lower precision there than the held-out one."
        )
    return sentences


def _confidence(results: Results) -> list[str]:
    confidence = results.fit.state.probabilities[open_rows(results.fit)].max(axis=1)
    unsure = (confidence < 0.5).sum()
    sentences = [
        f"Confidence is {_CONFIDENT:.0%} or more for {(confidence >= _CONFIDENT).sum():,} of "
        f"{count(len(confidence), 'unlabelled node')}"
        + (f", and under 50% for {unsure:,}" if unsure else "")
        + ". The model can only choose among your classes."
        if len(confidence)
        else "No node is left to label, so the doubts are the result to look at."
    ]
    if others := int(results.predictions["label"].isna().sum()):
        sentences.append(f"Not classified, as their kind has no label: {count(others, 'node')}.")
    return sentences


def _lists(results: Results) -> list[str]:
    sentences = []
    if len(top := results.lists.get("ranking", results.predictions[:0]).head(_SHORT_LIST)):
        last = top.iloc[-1]
        sentences.append(
            f"By the model's own probabilities, {last['expected_precision']:.0%} of the first "
            f"{len(top):,} nodes in ranking.csv are {some([results.ranked])}, which is "
            f"{last['expected_recall']:.0%} of those still to be found."
        )
    if (changed := results.lists.get("changed_labels")) is not None:
        sentences.append(
            f"Since the earlier fit, {count(len(changed), 'label')} changed: changed_labels.csv."
        )
    return sentences


def _edges(results: Results) -> list[str]:
    if results.doubted is None:
        return [
            "This model does not judge edges: its p_real is only the chance that a drawn graph "
            "holds the edge."
        ]
    spurious, edges = int(np.sum(results.doubted)), len(results.doubted)
    return [f"Edges more likely false than real: {spurious:,} of {edges:,}."] if edges else []
