"""The records in which a reconstruction is saved. See `format`."""

from bgat_pyro.inference.reconstruction.laplace import Laplace
from bgat_pyro.inference.reconstruction.ties import TieState
from bgat_pyro.models.priors.link_blocks import HeldOutBlocks
from bgat_pyro.models.priors.link_model import LinkModel
from bgat_pyro.models.priors.link_terms import Evidence, Likeness

KINDS = {
    "ties": (TieState, "prior measurement engine draws seed shifts p_real"),
    "link model": (LinkModel, "evidence centre axes typical hidden"),
    "link evidence": (Evidence, "weights blocks likeness"),
    "held-out blocks": (HeldOutBlocks, "rows forms"),
    "likeness": (Likeness, "vectors words"),
    "laplace": (Laplace, "steps draws"),
}
