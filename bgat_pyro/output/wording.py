"""Findings and experts in words for people who have flags, and not Python, at hand."""

import re
from dataclasses import replace

import numpy as np

from bgat_pyro.checks.diagnosis import Diagnosis

_OTHER_ENGINE = "Fit again with another --inference, and compare the labels."
_OTHER_SEED = "Fit again with another --seed, and compare the labels."
ADVICE = {
    "labels_unlike_other_nodes": "Label some nodes drawn at random.",
    "nodes_fit_no_class": "Label a few of the nodes of highest novelty in predictions.csv.",
    "class_predicted_nowhere": "If it is rare, list its likeliest nodes with --rank. Otherwise "
    "label more of it.",
    "labelled_edges_contradict": "Label some other nodes, and compare.",
    "unfitted_labels": "Look at doubted_labels.csv; if those labels are right, the features and "
    "edges say little.",
    "monte_carlo_error": _OTHER_SEED,
    "restarts_disagree": _OTHER_SEED,
    "not_converged": _OTHER_ENGINE,
    "r_hat": _OTHER_ENGINE,
    "ess": _OTHER_ENGINE,
    "divergences": _OTHER_ENGINE,
    "no_structure": "Add features with --nodes, or a second measurement as a further file.",
    "noisy_edges": "If they are only unusual, give a lower --false-rate.",
    "rates not identified": "Trust the order of the pairs more than their probabilities.",
    "shared errors": "Keep only one of the reports that are alike.",
    "collapsed": "The graph may have no communities: try another --prior.",
}
"""By the name of the finding. One that no flag can mend gets none."""

PHRASES = {
    "mmsbm": "communities, which may overlap",
    "degree-corrected": "communities, allowing for hubs",
    "directed": "communities, by who links to whom",
    "latent-space": "closeness in a hidden space",
    "node-copying": "nodes whose links it shares",
    "observed": "the edges as they stand",
    "triadic-closure": "communities and mutual friends",
    "self-trained": "likeness to each class's other nodes",
    "process": "likeness to the labelled nodes",
    "propagation": "labels spread along the edges",
    "neighbours": "neighbours shared with labelled nodes",
    "roles": "its number of links, and its neighbours'",
    "position": "its place in the graph",
    "columns": "its most telling features",
    "hops": "its features beside its neighbours'",
    "trees": "rules on features and links",
    "class shares": "how common each class is",
    "network": "the attention network",
    "averaging": "allowing for uncertainty",
}
"""What each expert, and each other term of a node's log odds, goes by."""

PAIR_PHRASES = {
    "any pair": "the odds of a typical pair",
    "degrees": "how many ties each has",
    "prior": "what the prior expects",
    "measurement": "whether it was reported",
}
"""Those terms of a pair's log odds whose own names are not plain."""


def number(value: float, digits: int = 3) -> str:
    """Return a figure to a few digits, or a large one in full."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return "–" if np.isnan(value) else np.format_float_positional(value, digits, False, False, "-")


def phrase(name: str) -> str:
    """Return an expert's name in plain words. An ending such as ", with weights" stays."""
    own, *_ = re.split(r", with | \(\d+\)$", name)
    return PHRASES.get(own, f"the expert “{own}”") + name.removeprefix(own)


def for_the_command_line(diagnosis: Diagnosis) -> Diagnosis:
    """Return the same findings with advice that can be followed from the command line."""
    findings = (replace(each, advice=ADVICE.get(each.name, "")) for each in diagnosis)
    return replace(diagnosis, findings=tuple(findings))
