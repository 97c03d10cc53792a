"""Whether the labelled nodes are like the others. People label hubs and clear cases first."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

# Typical labels rank at 0.5 among the nodes, give or take this over the root of their number.
_ERROR = 0.2
# Over these ranges of ranks they cease to speak for the classes' shares, and for the experts.
_FOR_SHARES, _FOR_EXPERTS = (0.56, 0.63), (0.66, 0.76)


class Typicality(NamedTuple):
    """How far the labels can speak for all nodes, from 0 to 1.

    Attributes
    ----------
    shares
        Taken for a sample, untypical labels would suggest that their class has no other members,
        and one class would get all the rest.
    experts
        The expert that is best on hubs need not be so elsewhere.
    """

    shares: float
    experts: float


def typicality(scores: Tensor, degrees: Tensor, sampled: Tensor) -> Typicality:
    """Rank the `sampled` nodes by confidence and degree, among those of their predicted class."""
    if not sampled.any():
        return Typicality(1.0, 1.0)
    confidence, classes = scores.softmax(1).max(1)
    table = pd.DataFrame({"confidence": confidence.numpy(), "degree": degrees.numpy().round()})
    ranks = table.groupby(classes.numpy()).rank(pct=True)[sampled.numpy()].to_numpy()
    rank = ranks.mean() - _ERROR / len(ranks) ** 0.5
    return Typicality(
        *(float(np.interp(rank, span, (1, 0))) for span in (_FOR_SHARES, _FOR_EXPERTS))
    )
