"""Reports by row position, as a graph keeps them. Chances that nobody took are implicit."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp

LISTED, ALL, SOURCE, TARGET, EITHER = range(5)
"""A layer's scope: its rows alone, or every pair, or the pairs of which the reporter is an end."""


@dataclass(frozen=True, eq=False, repr=False)
class IndexedReports:
    """What ``graph.reports`` holds. A rater is one reporter in one layer, or a layer with none.

    Layers with the same scope and cover form a group, which has a slot for each node. The raters
    in a slot were asked about the same pairs, so that their silence is one number.

    Attributes
    ----------
    pairs, rater, reported, strength
        For each row: its two ends, who said so, whether it is a yes, and its strength or NaN.
    layer, reporter, node, slot
        For each rater: its place in `layers`, in `reporters` and (if it reports its own ties)
        among the nodes, each -1 for none; and its slot, which is `no_slot` if its rows are all.
    scope, covered
        For each group: its scope, and a mask of the nodes that could be reported.
    hidden
        The pairs whose reports are hidden.
    ordered, directed
        Whether the ties had a direction as they were reported, and as they are modelled.
    """

    pairs: np.ndarray
    rater: np.ndarray
    reported: np.ndarray
    strength: np.ndarray
    layer: np.ndarray
    reporter: np.ndarray
    node: np.ndarray
    slot: np.ndarray
    scope: np.ndarray
    covered: np.ndarray
    hidden: np.ndarray
    layers: list[Any]
    reporters: list[Any]
    ordered: bool
    directed: bool

    @classmethod
    def of(cls, layers: dict[Any, Any], num_nodes: int, directed: bool) -> Self:
        """Join each layer's rows, reporters' nodes, scope and cover."""
        groups: dict[tuple[int, bytes], int] = {}
        rows, raters, first = [], [], 0
        for layer, (table, nodes, scope, covered) in enumerate(layers.values()):
            group = -1
            if scope != LISTED:
                group = groups.setdefault((scope, covered.tobytes()), len(groups))
            rows.append(table.assign(rater=first + nodes.index.get_indexer(table["reporter"])))
            columns = {"name": nodes.index.astype(object), "node": nodes.to_numpy()}
            raters.append(pd.DataFrame(columns).assign(layer=layer, group=group))
            first += len(nodes)
        row, rater = pd.concat(rows), pd.concat(raters)
        reporter, names = pd.factorize(rater["name"])
        group, node = rater["group"].to_numpy(), rater["node"].to_numpy()
        return cls(
            row[["source", "target"]].to_numpy(np.int64),
            row["rater"].to_numpy(),
            row["reported"].to_numpy(),
            row["strength"].to_numpy(),
            rater["layer"].to_numpy(copy=True),
            reporter,
            node,
            np.where(group < 0, len(groups) * num_nodes, group * num_nodes + node.clip(0)),
            np.array([scope for scope, _ in groups], np.int64),
            np.frombuffer(b"".join(cover for _, cover in groups), bool).reshape(-1, num_nodes),
            np.empty((0, 2), np.int64),
            list(layers),
            names.tolist(),
            directed,
            directed,
        )

    def record(self, plain: Callable[[pd.Index], Any]) -> dict[str, Any]:
        """Return the fields by name, for the saved format, with the names made `plain`."""
        record = {each.name: getattr(self, each.name) for each in fields(self)}
        names = {key: pd.Index(record[key], tupleize_cols=False) for key in ("layers", "reporters")}
        return record | {key: plain(index) for key, index in names.items()}

    @classmethod
    def from_record(cls, record: dict[str, Any], edges: np.ndarray, num_nodes: int) -> Self:
        """Rebuild the reports from `record`, for a graph with these `edges`."""
        reports = cls(**record)
        kept = reports.kept_for(edges, reports.hidden, reports.directed)
        if kept is None or kept.covered.shape[1] != num_nodes:
            raise ValueError("the graph's reports do not match its edges")
        return kept

    def kept_for(self, edges: np.ndarray, hidden: np.ndarray, directed: bool) -> Self | None:
        """Return the reports without the `hidden` pairs, if just `edges` then have a yes."""
        kept = replace(self, directed=directed, hidden=hidden)
        if not np.isin(kept.keys(self.hidden), kept.keys(hidden)).all():
            return None
        shown = ~np.isin(kept.keys(self.pairs), kept.keys(hidden))
        columns = ("pairs", "rater", "reported", "strength")
        kept = replace(kept, **{name: getattr(self, name)[shown] for name in columns})
        same = np.array_equal(np.unique(kept.keys(kept.pairs[kept.reported])), kept.keys(edges))
        return kept if same else None

    def count(self, source: Any, target: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return, for pairs of row positions, how many reports each got and how many it could."""
        said, asked = self.by_rater(np.column_stack([source, target]))
        return said.sum(1), asked.sum(1)

    def by_rater(self, pairs: np.ndarray) -> tuple[sp.csr_array, sp.csr_array]:
        """Return `count` as two sparse matrices, with a row per pair and a column per rater."""
        at, rows = self.rows_about(pairs)
        raters, shape = self.rater[rows], (len(pairs), len(self.layer))
        yes, extra = self.reported[rows], self.slot[raters] == self.no_slot
        slots, implicit = self.slots(pairs), np.flatnonzero(self.slot != self.no_slot)
        opened = _ones(np.indices(slots.shape)[1], slots, (shape[0], self.no_slot + 1))
        seated = _ones(self.slot[implicit], implicit, (self.no_slot + 1, shape[1]))
        asked = _ones(at[extra], raters[extra], shape) + opened @ seated
        return _ones(at[yes], raters[yes], shape), asked

    def rows_about(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a position in `pairs` and a row, for each row about each of them."""
        return self._rows[self._keys.get_indexer(pd.Index(self.keys(pairs)))].tocoo().coords

    def sample(self, size: int, generator: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return up to `size` pairs with a row, as many others, and how many each stands for."""
        listed, nodes = self.listed, self.covered.shape[1]
        if len(listed) > size:
            listed = listed[np.sort(generator.choice(len(listed), size, replace=False))]
        total = nodes * (nodes - 1) // (1 if self.directed else 2)
        size = min(size, total) if self.no_slot else 0
        # Pair number d·N + i joins i to i + d + 1 round a circle, which reaches each pair once.
        distance, source = np.divmod(generator.choice(total, size, replace=False), nodes)
        keys = self.keys(np.column_stack([source, (source + distance + 1) % nodes]))
        others = np.column_stack(np.divmod(keys[self._keys.get_indexer(pd.Index(keys)) < 0], nodes))
        weights = len(self.listed) / max(len(listed), 1), total / max(size, 1)
        return np.vstack([listed, others]), np.repeat(weights, [len(listed), len(others)])

    def slots(self, pairs: np.ndarray) -> np.ndarray:
        """Return the slots that were asked about each of M `pairs`: (S, M), padded by `no_slot`."""
        shown, found = pairs[:, 0] != pairs[:, 1], []
        if len(self.hidden):
            shown &= ~np.isin(self.keys(pairs), self.keys(self.hidden))
        source, target = pairs.T
        for group, (scope, covered) in enumerate(zip(self.scope, self.covered, strict=True)):
            nodes = {ALL: [0], SOURCE: [source], TARGET: [target], EITHER: [source, target]}[scope]
            if not self.directed and (self.ordered or scope != ALL):
                nodes = [0, 0] if scope == ALL else [source, target] * len(nodes)
            asked = shown & covered[source] & covered[target]
            found += [np.where(asked, group * len(covered) + n, self.no_slot) for n in nodes]
        return np.array(found, np.int64).reshape(len(found), len(pairs))

    @property
    def no_slot(self) -> int:
        """The number of slots, which stands for none."""
        return self.covered.size

    @cached_property
    def rater_names(self) -> pd.Index:
        """Each rater's layer or reporter, or both where it takes both to tell them apart."""
        layers = pd.Index(self.layers, name="layer", tupleize_cols=False)[self.layer]
        reporters = pd.Index([*self.reporters, ""], name="reporter", tupleize_cols=False)
        reporters = reporters[self.reporter].infer_objects()
        if layers.is_unique and (len(layers) > 1 or not self.reporters):
            return layers
        return pd.MultiIndex.from_arrays([layers, reporters]) if self.layers[1:] else reporters

    @cached_property
    def listed(self) -> np.ndarray:
        """The (P, 2) distinct pairs that have a row, be it a yes or a no."""
        return np.column_stack(np.divmod(self._keys.to_numpy(), self.covered.shape[1]))

    def keys(self, pairs: np.ndarray) -> np.ndarray:
        """Return an integer for each pair, which is the same in both orders unless `directed`."""
        first, second = pairs.T
        if not self.directed:
            first, second = np.minimum(first, second), np.maximum(first, second)
        return first * self.covered.shape[1] + second

    @cached_property
    def _keys(self) -> pd.Index:
        return pd.Index(np.unique(self.keys(self.pairs)))

    @cached_property
    def _rows(self) -> sp.csr_array:
        """The rows of each of `listed`, and last of a pair that is not."""
        place, size = self._keys.get_indexer(pd.Index(self.keys(self.pairs))), len(self.pairs)
        return _ones(place, np.arange(size), (len(self._keys) + 1, size))


def _ones(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
    return sp.csr_array((np.ones(rows.size, np.int64), (rows.ravel(), columns.ravel())), shape)
