"""Arrays of draws as ArviZ data, on ArviZ 0.23 and 1.x alike. Nothing here needs torch."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bgat_pyro import __version__
from bgat_pyro.graph import Graph

with warnings.catch_warnings():
    # ArviZ 0.23 announces its next version on import, and adds warning filters of its own.
    warnings.simplefilter("ignore", FutureWarning)
    import arviz

__all__ = ["PairDraws", "Variable", "arviz", "build", "named_axes"]

TIE_BREAK = 1e-9
"""Far below the scores' rounding. ArviZ's loo fails on a pair whose lowest scores are all equal."""


class Variable(NamedTuple):
    """Draws of shape (chains, draws, ...), and the names of the axes after those two."""

    values: np.ndarray
    dims: tuple[str, ...] = ()


class PairDraws(NamedTuple):
    """(M, 2) pairs, whether each was listed, and (chains, draws, M) log-likelihoods of that.

    `posterior` and `prior` hold the probabilities of an edge, unless there is a measurement.
    """

    pairs: np.ndarray
    linked: np.ndarray
    scores: np.ndarray
    posterior: np.ndarray | None = None
    prior: np.ndarray | None = None

    @property
    def site(self) -> str:
        """The model's site that observes the pairs."""
        return "reports" if self.posterior is None else "edges"


def named_axes(name: str, values: np.ndarray, nodes: int, communities: int | None) -> Variable:
    """Name a site's axes by their lengths: "node", "community", or else after the site."""
    dims: list[str] = []
    for axis, size in enumerate(values.shape[2:]):
        candidates = ["node"] if size == nodes and axis == 0 else []
        candidates += ["community", "to_community"] if size == communities else []
        dims.append(next((dim for dim in candidates if dim not in dims), f"{name}_dim_{axis}"))
    return Variable(values, tuple(dims))


def build(
    graph: Graph,
    groups: Mapping[str, Mapping[str, Variable]],
    pairs: PairDraws | None = None,
    *,
    scored: bool = True,
    coords: Mapping[str, Sequence[Any]] | None = None,
    attrs: Mapping[str, str] | None = None,
) -> Any:
    """Return an ``InferenceData`` on ArviZ 0.23, or a ``DataTree`` on 1.x.

    `pairs` adds the observed data and predictive draws, and the log-likelihood if `scored`. The
    axes "node" and "class" take the graph's ids and classes.
    """
    labels = {"node": graph.ids, "class": graph.classes, **(coords or {})}
    axes: dict[str, Any] = {dim: _storable(names) for dim, names in labels.items()}
    datasets: dict[str, Any] = {}
    groups = dict(groups)
    if pairs is not None:
        groups |= _pair_groups(pairs, scored)
        ends = axes["node"][pairs.pairs]
        datasets["observed_data"] = xr.Dataset(
            {pairs.site: ("pair", pairs.linked.astype(np.int8))}, {"pair": np.arange(len(ends))}
        )
        datasets["constant_data"] = xr.Dataset(
            {"source": ("pair", ends[:, 0]), "target": ("pair", ends[:, 1])},
            {"pair": np.arange(len(ends))},
        )
    for group, variables in groups.items():
        if variables:
            dataset = xr.Dataset(
                {name: (("chain", "draw", *v.dims), v.values) for name, v in variables.items()}
            )
            sizes = dataset.sizes.items()
            datasets[group] = dataset.assign_coords(
                {dim: axes.get(str(dim), np.arange(size)) for dim, size in sizes}
            )
    for dataset in datasets.values():
        dataset.attrs = {
            "inference_library": "bgat-pyro",
            "inference_library_version": __version__,
            **(attrs or {}),
        }
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return xr.DataTree.from_dict(datasets)


def _pair_groups(pairs: PairDraws, scored: bool) -> dict[str, dict[str, Variable]]:
    generator = np.random.default_rng(0)
    groups = {}
    if scored:
        groups["log_likelihood"] = pairs.scores - TIE_BREAK * generator.random(pairs.scores.shape)
    for group, chance in (("posterior", pairs.posterior), ("prior", pairs.prior)):
        if chance is not None:
            drawn = generator.random(chance.shape, np.float32) < chance
            groups[f"{group}_predictive"] = drawn.astype(np.int8)
    return {group: {pairs.site: Variable(values, ("pair",))} for group, values in groups.items()}


def _storable(names: Any) -> np.ndarray:
    """Return names as netCDF can hold them: all 64-bit integers, or all text."""
    if all(isinstance(name, Integral) and abs(int(name)) < 2**63 for name in names):
        return np.array(list(names), np.int64)
    text = [str(name) for name in names]
    return np.array(text if len(set(text)) == len(text) else list(map(repr, names)), object)
