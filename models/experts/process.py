"""A Gaussian process whose kernels are weighed by the marginal likelihood, which needs no folds.

    class indicators ~ GP(0, Σ_j v_j · k_j + v_0 · noise)

The kernels are linear in position, roles, own columns and their means over one hop and two. Few
columns also get a Gaussian kernel, by Fourier features, so the mean is a ridge regression.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from bgat_pyro.models.budget import thinned
from bgat_pyro.models.experts.cross_fitting import OutOfFoldScores
from bgat_pyro.models.experts.labels import Labels, LabelSet
from bgat_pyro.models.experts.linear import applied, ridge
from bgat_pyro.models.experts.plain import hops_blocks, position_table
from bgat_pyro.models.inputs.graph_sample import GraphSample
from bgat_pyro.models.kernels.by_rows import by_rows
from bgat_pyro.models.protocols import Params

# The variances' prior is centred on these, for all kernels together and for the noise. It is as
# firm as this many labels.
_SIGNAL, _NOISE, _FIRMNESS = 0.6, 0.3, 1.0
_ROUNDS, _DAMPING = 10, 0.8
# Labels that weigh the kernels, in cubic time, and that fit the regression.
_WEIGHING_LABELS, _MOST_LABELS = 160, 10_000
_WAVES, _FEW_COLUMNS = 32, 32
_ROWS = 8192


@dataclass(frozen=True, eq=False)
class FittedProcess:
    """The `Scorer` that `Process` leaves. `frequencies` map the linear columns to phases."""

    frequencies: Tensor
    weights: Tensor
    attributed: bool

    def scores(self, sample: GraphSample, params: Params) -> Tensor:
        """See `Scorer`."""
        blocks = _blocks(sample.seen(self.attributed))
        return by_rows(lambda *rows: applied(_table(rows, self.frequencies), self.weights), *blocks)


@dataclass(frozen=True)
class Process:
    """Each fold weighs the kernels again, so a held-out label has had no say."""

    attributed: bool = False

    def cross_fit(self, sample: GraphSample, labels: Labels) -> OutOfFoldScores:
        """See `CrossFittedExpert`."""
        blocks = _blocks(sample.seen(self.attributed))
        some = [thinned(block, 1 + sample.size // _ROWS) for block in blocks]
        frequencies, kernel_of, units = _kernels(some)

        def table(rows: Tensor) -> Tensor:
            return _table([block[rows] for block in blocks], frequencies)

        def scales_for(each: LabelSet) -> Tensor:
            each = each.thinned(_WEIGHING_LABELS)
            variances = kernel_variances(table(each.rows) * units, kernel_of, each.indicators)
            return units * (variances[kernel_of] / variances[-1]).sqrt()

        def regressed(each: LabelSet, scales: Tensor) -> Tensor:
            each = each.thinned(_MOST_LABELS)
            own = LabelSet(torch.arange(len(each.rows)), each.classes, each.count)
            weights = ridge(table(each.rows) * scales, [own], 1.0)
            return weights * pad(scales, (0, 1), value=1.0)[:, None]

        scales = [scales_for(each) for each in labels.sets]
        weights = torch.cat(list(map(regressed, labels.sets, scales)))

        def keep(sets: Sequence[LabelSet]) -> FittedProcess:
            refitted = torch.cat([regressed(each, scales[-1]) for each in sets])
            return FittedProcess(frequencies, refitted, self.attributed)

        scores = FittedProcess(frequencies, weights[-1:], self.attributed).scores(sample, {})
        held_out = torch.cat([applied(table(rows), weights) for rows in labels.rows.split(_ROWS)])
        return OutOfFoldScores(scores[:, 0], labels.held_out(held_out), keep)


def kernel_variances(table: Tensor, kernel_of: Tensor, indicators: Tensor) -> Tensor:
    """Return each kernel's v_j, and last the noise's, by MacKay's fixed-point iteration.

    Kernel j is linear in those columns of the labelled nodes' `table` whose `kernel_of` is j.
    """
    size, classes = indicators.shape
    table, count = (table - table.mean(0)).double(), int(kernel_of.max()) + 1
    parts = [table[:, kernel_of == index] for index in range(count)]
    kernels = torch.stack([*(part @ part.T for part in parts), torch.eye(size)]).flatten(1)
    targets = (indicators - indicators.mean(0)).double() * classes**0.5
    variances = centre = torch.tensor([_SIGNAL / count] * count + [_NOISE]).double()
    for _ in range(_ROUNDS):
        # The added 1 is the intercept's variance.
        inverse = torch.linalg.cholesky(
            (variances @ kernels).view(size, size) + 1
        ).cholesky_inverse()
        dual, above = inverse @ targets, (variances / centre).sqrt()
        explained = variances * (kernels @ (dual @ dual.T).flatten()) + _FIRMNESS / above
        expected = variances * (kernels @ inverse.flatten()) * (classes - 1) + _FIRMNESS * above
        variances = variances * (explained / expected) ** _DAMPING
    return variances.float()


def _blocks(sample: GraphSample) -> list[Tensor]:
    hops = hops_blocks(sample) if sample.nodes.transforms is not None else []
    return [sample.roles, position_table(sample), *hops]


def _table(blocks: Sequence[Tensor], frequencies: Tensor) -> Tensor:
    linear = torch.cat(list(blocks), dim=1)
    phases = linear @ frequencies
    return torch.cat([linear, phases.cos(), phases.sin()], dim=1)


def _kernels(blocks: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the frequencies, each column's kernel, and what gives that kernel a variance of 1."""
    block_of = torch.cat([torch.full(each.shape[1:], at) for at, each in enumerate(blocks)])
    spreads = torch.cat(blocks, dim=1).std(0, correction=0) + 1e-3
    curved = [block_of == 0]
    if 0 < (near := (block_of == 2) | (block_of == 3)).sum() <= _FEW_COLUMNS:
        curved.append(near)
    frequencies = torch.cat(
        [torch.randn(len(at), _WAVES) * (at / spreads / at.sum() ** 0.5)[:, None] for at in curved],
        dim=1,
    )
    waves_of = len(blocks) + torch.arange(len(curved)).repeat_interleave(_WAVES)
    kernel_of = torch.cat([block_of, waves_of, waves_of])
    variances = _table(blocks, frequencies).var(0, correction=0)
    totals = torch.zeros(len(blocks) + len(curved)).index_add(0, kernel_of, variances)[kernel_of]
    # Roles have no common scale, so each of them counts alike.
    totals = totals.where(kernel_of > 0, variances * (kernel_of == 0).sum())
    return frequencies, kernel_of, (totals + 1e-4).rsqrt()
