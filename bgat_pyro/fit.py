"""A fitted BGAT, and what can be asked of it."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro import frames
from bgat_pyro.checks.answer_checks import diagnose
from bgat_pyro.checks.conformal import prediction_sets
from bgat_pyro.checks.diagnosis import Diagnosis
from bgat_pyro.checks.tie_checks import diagnose_ties
from bgat_pyro.explanation import Explanation, explain
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.inference.config import Config
from bgat_pyro.inference.engines.draws import count, infer, params_at
from bgat_pyro.inference.engines.svi import SVI
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.samplers import Reconstructed
from bgat_pyro.inference.stacking.trust import Trust
from bgat_pyro.inference.state import FitRecord
from bgat_pyro.inference.summaries import estimates
from bgat_pyro.inference.summaries.suggestion import most_informative
from bgat_pyro.models.inputs.nodes import classified_nodes
from bgat_pyro.models.inputs.undirected import undirected
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.settings import check_count
from bgat_pyro.posterior import Posterior
from bgat_pyro.predicting import predict
from bgat_pyro.readers.records import listed
from bgat_pyro.reconstruction import Reconstruction, reconstruct
from bgat_pyro.storage.archive import save

# Joint draws of the classes that go to ArviZ, and the most nodes × draws.
_EXPORTED_DRAWS, _EXPORTED_CELLS = 200, 4_000_000


@dataclass(frozen=True, repr=False, eq=False)
class Fit(FitRecord):
    """The result of `BGAT.fit`: the `model`, `graph` and `seed` that made it, and its answers.

    `state` and `earlier` are internal, and may change between releases.
    """

    model: Any
    earlier: pd.DataFrame | None = None

    @property
    def probabilities(self) -> np.ndarray:
        """(N, K) class probabilities in the order of ``graph.classes``, calibrated if guided.

        Nodes of a kind that has no label are not classified, and have NaN.
        """
        return np.where(classified_nodes(self.graph)[:, None], self.state.probabilities, np.nan)

    @property
    def raw_probabilities(self) -> np.ndarray:
        """Eq. 11's plain average, (N, K)."""
        return np.where(classified_nodes(self.graph)[:, None], self.state.marginals.mean, np.nan)

    @property
    def experts(self) -> pd.DataFrame:
        """A row for each expert, heaviest first.

        ``weight`` is its share of the stack. ``log_score`` is its mean log probability of the
        held-out labels, and ``over_chance`` that less a guess's. Both are NaN if no class has two.
        """
        if self.state.attribution is None:
            raise ValueError("a fit saved by 0.1.0 had no experts: see its trust, or refit({})")
        return frames.expert_frame(self.state.attribution)

    @property
    def trust(self) -> Trust:
        """What was inferred about the worth of the edges. Only a guided model acts on it."""
        return self.state.trust

    @property
    def asked(self) -> pd.Index:
        """The ids of the nodes that were put forward in earlier rounds. See `BGAT.fit`."""
        return self.graph.ids[self.state.asked]

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior over ζ of the heaviest prior. A short run is finished on first use."""
        lead = self.state.priors[0]
        engine, draws, observations = lead.engine, lead.draws, lead.observations
        if lead.cut_short:
            engine = SVI()
            draws = infer(
                lead.prior, self.graph, engine, self.seed, previous=draws, observations=observations
            )
        return Posterior(lead.prior, self.graph, draws, engine, observations=observations)

    @cached_property
    def reconstruction(self) -> Reconstruction:
        """The posterior over the true network, from which Eq. 11 drew its graphs.

        A fit that drew them otherwise, such as `BGAT.paper`, runs `reconstruct` on first use.
        """
        if isinstance(self.state.sampler, Reconstructed):
            return Reconstruction(self.graph, self.state.sampler.ties(self.graph))
        return reconstruct(self.graph, seed=self.seed)

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each node.

        Returns
        -------
        pandas.DataFrame
            ``id``, the predicted ``label``, its ``confidence``, any ``given_label``, ``p_<class>``
            for each class, their ``entropy``, and ``novelty``. From Eq. 11's raw draws come the
            ``mutual_information`` and a split of 1 − Σp² by source: ``from_parameters``,
            ``from_graph``, ``from_weights`` and ``ambiguity``. NaN means "not estimated".
            Any display ``name`` comes last. The index is the row, not the id: to look a node up,
            use ``to_frame().set_index("id")``.
        """
        graph, state = self.graph, self.state
        answers = state.probabilities, state.marginals, state.novelty
        return frames.node_frame(graph, graph.classes, *answers, classified_nodes(graph))

    def predict(self, graph: Graph) -> pd.DataFrame:
        """Return `to_frame` for a graph that has grown or changed, without a refit.

        Nodes match by id and columns by name. Only the fit's own labels are used. The frame's
        ``attrs["account"]`` counts new nodes, unseen words and unseen categories, and a warning
        says when the new nodes call for a refit.
        """
        return predict(self, graph)

    def explain(self, node: Any, top: int = 5) -> Explanation:
        """Return the experts, labelled nodes, neighbours and columns behind this node's label."""
        return explain(self, node, top)

    def sample_labels(self, n: int, seed: int = 0) -> np.ndarray:
        """Return `n` joint draws of every node's class, (n, N) positions in ``graph.classes``.

        A given label stays as it is, and a node that is not classified has -1. Compute any figure
        on each row to get its posterior.
        """
        return estimates.sample_labels(self, n, seed)

    def class_shares(self, level: float = 0.9) -> pd.DataFrame:
        """Return each class's ``share`` of all nodes, with an interval from ``low`` to ``high``."""
        return estimates.class_shares(self, level)

    def estimated_accuracy(self, level: float = 0.9) -> pd.Series:
        """Return the expected ``accuracy`` on the unlabelled nodes, from ``low`` to ``high``.

        It assumes that every node is in a labelled class. `diagnose` says when that is in doubt.
        """
        return estimates.estimated_accuracy(self, level)

    def ranking(self, name: Any) -> pd.DataFrame:
        """Rank the unlabelled nodes by their ``probability`` of the class with this name.

        ``expected_precision`` and ``expected_recall`` are those of a list cut after each row.
        """
        return frames.row_frame(self.graph, *estimates.ranking(self, name))

    def changed_labels(self, earlier: Fit | None = None) -> pd.DataFrame:
        """List the nodes whose label differs from an `earlier` fit's, by default ``start``'s."""
        if not isinstance(earlier, Fit | None):
            raise TypeError(f"earlier must be a Fit, not {type(earlier).__name__}")
        if earlier is None and self.earlier is None:
            raise ValueError("this fit had no start: pass the earlier fit to compare with")
        if earlier is not None:
            earlier = replace(earlier, graph=earlier.graph.spelt_like(self.graph))
        before = self.earlier if earlier is None else earlier.to_frame()
        return frames.label_changes(before, self.to_frame())

    def observed_edges(self) -> pd.DataFrame:
        """Return each observed edge with ``p_real``, the posterior probability that it is real.

        With a `Redraw` sampler, as in `BGAT.paper`, that is the small chance of its being redrawn.
        """
        return frames.pair_frame(self.graph, self.graph.edges, p_real=self.state.edges.p_real)

    def missing_edges(self, k: int = 10, node: Any = None) -> pd.DataFrame:
        """Return the `k` absent pairs likeliest to be ties, with ``p_missing``, at any `node`."""
        edges = self.state.edges
        if edges.candidates is None or edges.p_missing is None or node is not None:
            return self.reconstruction.missing_edges(k, node)
        check_count("k", k, least=0)
        best = np.argsort(-edges.p_missing, kind="stable")[:k]
        return frames.pair_frame(
            self.graph, edges.candidates[best], p_missing=edges.p_missing[best]
        )

    def doubted_labels(self) -> pd.DataFrame:
        """Rank the given labels by how far the other evidence contradicts them.

        ``doubt`` is 1 minus the probability of the ``given_label`` when it is held out and all
        classes are taken to be equally common, so rarity alone raises no doubt. ``alternative`` is
        the best other class. A class's only label cannot be checked: NaN.
        """
        held_out, learnt = self.state.held_out, self.state.learnt
        if learnt is not None:  # Leave out the nodes that stood in for a class without labels.
            held_out = held_out[self.graph.labels[learnt.labels >= 0] >= 0]
        return frames.label_doubts(self.graph, held_out)

    def suggest_labels(self, k: int = 10) -> list[Any]:
        """Return the ids of `k` unlabelled nodes, unlike each other, that would teach the most.

        Those that were `asked` about before are left out, so there may be fewer.
        """
        check_count("k", k, least=0)
        if k > len(open_rows := estimates.open_rows(self)):
            raise ValueError(f"k is {k}, but only {len(open_rows):,} nodes have no label")
        state, labelled = self.state, self.graph.labels >= 0
        open_rows = np.setdiff1d(open_rows, state.asked)
        rows = most_informative(
            state.points,
            state.probabilities,
            labelled,
            open_rows,
            min(k, len(open_rows)),
            self.seed,
        )
        return self.graph.ids[rows].tolist()

    def refit(self, labels: Mapping[Any, Any]) -> Fit:
        """Fit again with more `labels`, from id to class, starting from here.

        None removes a label, or says that a node could not be answered. Nodes that had no label
        count as `asked`.
        """
        graph = self.graph.with_labels(labels)
        rows = rows_of(graph.ids, [node for node, _ in labels.items()])
        asked = graph.ids[rows[self.graph.labels[rows] < 0]]
        return self.model.fit(graph, self.seed, start=self, asked=asked)

    def prediction_sets(
        self,
        coverage: float = 0.9,
        held_out: Mapping[Any, Any] | None = None,
        *,
        by_class: bool = True,
    ) -> pd.DataFrame:
        """Return conformal sets of classes: True or False for each node (row) and class (column).

        Parameters
        ----------
        coverage
            How often a set should hold the true class.
        held_out
            Labels, by id, that the fit has not seen. If they were drawn at random (within each
            class, for `by_class`), coverage is guaranteed on average. Without them the fit's own
            labels are cross-validated, which takes five more fits and is approximate.
        by_class
            Whether coverage holds for every class, and not merely overall. Overall coverage needs
            labels drawn uniformly from all nodes.
        """
        return prediction_sets(self, coverage, held_out, by_class)

    def attention(self, node: Any) -> pd.DataFrame:
        """Return the attention that the node with this id pays to itself and each neighbour."""
        if self.state.attention is None:
            raise ValueError(f"the classifier {self.model.classifier!r} reports no attention")
        [row] = rows_of(self.graph.ids, [node])
        graph = Adjacency(undirected(self.graph.edges, self.graph), self.graph.num_nodes)
        arcs = slice(graph.starts[row], graph.starts[row + 1])
        named = frames.identified(self.graph, graph.columns[arcs], "neighbour")
        weights = self.state.attention[arcs]
        return pd.DataFrame({"neighbour": named.pop("neighbour"), "attention": weights, **named})

    def sample_graphs(self, n: int, seed: int = 0) -> list[Graph]:
        """Return `n` graphs from the posterior, drawn as those of Eq. 11 were."""
        if isinstance(self.state.sampler, Reconstructed):
            return self.reconstruction.sample_graphs(n, seed)
        check_count("n", n, least=0)
        check_count("seed", seed, least=0)
        graph, draws, generator = (
            self.graph,
            self.state.priors[0].draws,
            np.random.default_rng(seed),
        )
        sampler = self.state.sampler
        chosen = generator.integers(count(draws), size=n)
        parameters = {index: params_at(draws, index) for index in set(chosen)}
        with isolated(seed):
            return [graph.with_edges(sampler(parameters[i], graph, generator)) for i in chosen]

    def diagnose(self, *, finish: bool = True) -> Diagnosis:
        """Check the labels, the edges, the posterior over ζ and Eq. 11, and say what to change.

        With ``finish=False``, a `posterior` that would first have to be finished is not checked.
        """
        checked = finish or not self.state.priors[0].cut_short
        ties = Diagnosis()
        if isinstance(self.state.sampler, Reconstructed):
            ties = (
                self.reconstruction.diagnose()
                if finish
                else diagnose_ties(self.reconstruction.ties)
            )
        return diagnose(self, self.posterior.diagnose() if checked else Diagnosis(), ties)

    def to_arviz(self) -> Any:
        """Return `Posterior.to_arviz`, with a group for each further kind of draw.

        ``class_probabilities`` holds Eq. 11's single draws, thinned to 32 MiB and absent if one is
        larger. They are nested, not a chain. ``spurious_rate`` holds the false share of each
        node's edges. ``labels`` holds up to 200 of `sample_labels`, and ``class_shares`` each
        class's share in those.
        """
        from bgat_pyro.inference.summaries.arviz_groups import (
            Variable,
            export,
        )  # ArviZ takes seconds to import

        extra = {}
        if len(kept := self.state.marginals.kept):
            extra["class_probabilities"] = Variable(kept[None], ("node", "class"))
        if (noise := self.state.edges.rates) is not None:
            extra["spurious_rate"] = Variable(noise.samples["spurious_rate"], ("node",))
        elif isinstance(self.state.sampler, Reconstructed):
            shares = self.state.sampler.false_shares(self.graph)
            extra["spurious_rate"] = Variable(shares[None], ("node",))
        count = int(np.clip(_EXPORTED_CELLS // self.graph.num_nodes, 4, _EXPORTED_DRAWS))
        drawn = self.sample_labels(count, self.seed)
        totals = np.array(
            [np.bincount(row[row >= 0], minlength=self.graph.num_classes) for row in drawn]
        )
        extra["labels"] = Variable(drawn.astype(np.int16)[None], ("node",))
        extra["class_shares"] = Variable((totals / totals[0].sum())[None], ("class",))
        return export(self.posterior, extra)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this fit to one file, which `load` opens."""
        parts = {"model": Config(**vars(self.model)), "seed": self.seed, "state": self.state}
        save(path, "fit", self.graph, **parts, earlier=_columns(self.earlier))

    def __repr__(self) -> str:
        return f"Fit({self.model!r}, {self.graph!r}, seed={self.seed})"

    def _repr_html_(self) -> str:
        confidence = self.state.probabilities[classified_nodes(self.graph)].max(axis=1)
        unsure = (confidence < 0.5).sum()
        facts = {
            "Model": repr(self.model),
            "Graph": repr(self.graph),
            "Confidence": f"{confidence.mean():.0%} on average; under 50% for {unsure:,} nodes",
            "Edges": f"mean p_real {self.state.edges.p_real.mean():.2f}"
            if self.graph.num_edges
            else "none",
            "Trust": repr(self.trust),
        }
        rows = (
            f"<tr><th>{name}</th><td>{html.escape(text)}</td></tr>" for name, text in facts.items()
        )
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'


def _columns(earlier: pd.DataFrame | None) -> dict[str, Any] | None:
    """Return the earlier fit's labels as plain values."""
    if earlier is None:
        return None
    ids, labels = (
        pd.Index(earlier[name].astype(object).fillna(""), tupleize_cols=False)
        for name in ("id", "label")
    )
    known = zip(listed(labels) or [], earlier["label"].notna(), strict=True)
    return {
        "id": listed(ids),
        "label": [name if has_one else None for name, has_one in known],
        "confidence": earlier["confidence"].to_numpy(),
    }
