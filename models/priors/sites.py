"""Running a part's Pyro model, and reading its sites."""

from collections.abc import Callable, Mapping
from typing import Any

import pyro
import torch
from pyro.poutine.messenger import Messenger
from pyro.poutine.runtime import get_plates
from pyro.poutine.util import site_is_subsample
from torch import Tensor

from bgat_pyro.graph import Graph
from bgat_pyro.models.protocols import Params


class Collect(Messenger):
    """Keeps the `sites` that run inside it, after setting those that are `given`."""

    def __init__(self, given: Params) -> None:
        self.given = given
        self.sites: dict[str, Any] = {}

    def _pyro_sample(self, site: Any) -> None:
        if site["name"] in self.given:
            site["value"] = self.given[site["name"]]

    def _pyro_post_sample(self, site: Any) -> None:
        if not site_is_subsample(site):
            self.sites[site["name"]] = site


def sites_of(part: Any, graph: Graph, given: Params | None = None) -> dict[str, Any]:
    """Run a prior's or measurement's model, and return Pyro's record of each site."""
    collect = Collect(given or {})
    with collect:
        part.model(graph)
    return collect.sites


def run_model(part: Any, graph: Graph, given: Params | None = None) -> Params:
    """Return the value of each of `sites_of`."""
    return {name: site["value"] for name, site in sites_of(part, graph, given).items()}


def per_draw(
    function: Callable[[Params], Tensor], params: Params, one_draw: Callable[[], Params]
) -> Tensor:
    """Apply a function of one draw of ζ, also inside a plate that vectorises over draws.

    ``Predictive(parallel=True)`` and vectorised ELBOs add such a plate. The result then has that
    plate's dimension, and a function's last. `one_draw` shows the shape of each site without it.
    """
    if not (plates := get_plates()):
        return function(params)
    [plate] = plates
    with pyro.poutine.block():
        shapes: Mapping[str, torch.Size] = {name: v.shape for name, v in one_draw().items()}
        rows = {name: value.reshape(-1, *shapes[name]) for name, value in params.items()}
        found = [
            function({name: row[index % len(row)] for name, row in rows.items()})
            for index in range(plate.size)
        ]
    return torch.stack(found).reshape(
        plate.size, *[1] * (-1 - (plate.dim or -1) - found[0].ndim), *found[0].shape
    )
