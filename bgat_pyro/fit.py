"""A fitted BGAT, and what can be asked of it."""

from __future__ import annotations

import html
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

from bgat_pyro.checks.answer_checks import diagnose
from bgat_pyro.checks.diagnosis import Diagnosis
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.inference.engines.draws import count, params_at
from bgat_pyro.inference.isolation import isolated
from bgat_pyro.inference.recipe import State, engine_of, prior_of, sampler_of
from bgat_pyro.inference.suggestion import most_informative
from bgat_pyro.inference.survey import Trust
from bgat_pyro.models.edges.samplers import undirected
from bgat_pyro.models.kernels.patterns import Adjacency
from bgat_pyro.models.settings import check_count
from bgat_pyro.posterior import Posterior

if TYPE_CHECKING:
    from bgat_pyro.bgat import BGAT

_SOURCES = ("from_parameters", "from_graph", "from_weights", "ambiguity")


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """The result of `BGAT.fit`: the `model`, `graph` and `seed` that made it, and its answers.

    `state` is internal, and may change between releases.
    """

    model: BGAT
    graph: Graph
    seed: int
    state: State

    @property
    def probabilities(self) -> np.ndarray:
        """(N, K) class probabilities in the order of ``graph.classes``, calibrated if guided."""
        return self.state.probabilities.copy()

    @property
    def raw_probabilities(self) -> np.ndarray:
        """Eq. 11's plain average, (N, K)."""
        return self.state.average.mean.copy()

    @property
    def trust(self) -> Trust:
        """What was inferred about the worth of the edges. Only a guided model acts on it."""
        return self.state.survey.trust

    @cached_property
    def posterior(self) -> Posterior:
        """The posterior over ζ that the graphs were drawn from."""
        prior = prior_of(self.model, self.state.survey)
        return Posterior(prior, self.graph, self.state.draws, engine_of(self.model))

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each node.

        Returns
        -------
        pandas.DataFrame
            ``id``, the predicted ``label``, its ``confidence``, any ``given_label``, ``p_<class>``
            for each class, their ``entropy``, and ``novelty``. From Eq. 11's raw draws come the
            ``mutual_information`` and a split of 1 − Σp² by source: ``from_parameters``,
            ``from_graph``, ``from_weights`` and ``ambiguity``. NaN means "not estimated".
        """
        graph, probabilities, average = self.graph, self.state.probabilities, self.state.average
        information = entr(average.mean).sum(axis=1) - average.expected_entropy
        columns = {
            "id": graph.ids,
            "label": graph.classes[probabilities.argmax(axis=1)],
            "confidence": probabilities.max(axis=1),
            "given_label": pd.Series(
                np.append(graph.classes.to_numpy(object), [None])[graph.labels], dtype=object
            ),
        }
        doubts = {
            "entropy": entr(probabilities).sum(axis=1),
            "mutual_information": information.clip(0),
            **dict(zip(_SOURCES, average.variances, strict=True)),
            "novelty": self.state.survey.novelty,
        }
        by_class = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in graph.classes])
        return pd.concat([pd.DataFrame(columns), by_class, pd.DataFrame(doubts)], axis=1)

    def observed_edges(self) -> pd.DataFrame:
        """Return each observed edge with ``p_real``, the posterior probability that it is real.

        With a `Redraw` sampler, as in `BGAT.paper`, that is the small chance of its being redrawn.
        """
        return self._pairs(self.graph.edges, p_real=self.state.p_real)

    def missing_edges(self, k: int = 10) -> pd.DataFrame:
        """Return up to `k` absent pairs likeliest to be real edges, with ``p_missing``.

        Only each node's nearest neighbours are considered, and direction is not predicted.
        """
        check_count("k", k, least=0)
        best = np.argsort(-self.state.p_missing, kind="stable")[:k]
        return self._pairs(
            self.state.survey.evidence.candidates[best], p_missing=self.state.p_missing[best]
        )

    def doubted_labels(self) -> pd.DataFrame:
        """Rank the given labels by how far the other evidence contradicts them.

        ``doubt`` is 1 minus the probability of the ``given_label`` when it is held out, and
        ``alternative`` is the best other class. A class's only label cannot be checked: NaN.
        """
        graph, rows = self.graph, np.flatnonzero(self.graph.labels >= 0)
        given, each = graph.labels[rows], np.arange(len(rows))
        chances = softmax(self.state.scale * self.state.survey.held_out.astype(float), axis=1)
        doubt = np.where(np.bincount(given)[given] > 1, 1 - chances[each, given], np.nan)
        chances[each, given] = -1
        frame = pd.DataFrame(
            {
                "id": graph.ids[rows],
                "given_label": graph.classes[given],
                "alternative": graph.classes[chances.argmax(axis=1)],
                "doubt": doubt,
            }
        )
        return frame.sort_values("doubt", ascending=False, kind="stable", ignore_index=True)

    def suggest_labels(self, k: int = 10) -> list[Any]:
        """Return the ids of `k` unlabelled nodes, unlike each other, that would teach the most."""
        check_count("k", k, least=0)
        if k > (unlabelled := int((self.graph.labels < 0).sum())):
            raise ValueError(f"k is {k}, but only {unlabelled:,} nodes have no label")
        rows = most_informative(
            self.state.survey.points, self.state.probabilities, self.graph.labels, k, self.seed
        )
        return self.graph.ids[rows].tolist()

    def refit(self, labels: Mapping[Any, Any]) -> Fit:
        """Fit again with more `labels` (id to class, None to remove one), starting from here."""
        return self.model.fit(self.graph.with_labels(labels), self.seed, start=self)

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
        from bgat_pyro.checks.conformal import prediction_sets

        return prediction_sets(self, coverage, held_out, by_class)

    def attention(self, node: Any) -> pd.DataFrame:
        """Return the attention that the node with this id pays to itself and each neighbour."""
        if self.state.attention is None:
            raise ValueError(f"the classifier {self.model.classifier!r} reports no attention")
        [row] = rows_of(self.graph.ids, [node])
        graph = Adjacency(undirected(self.graph.edges, self.graph), self.graph.num_nodes)
        arcs = slice(graph.starts[row], graph.starts[row + 1])
        neighbours = self.graph.ids[graph.columns[arcs]]
        return pd.DataFrame({"neighbour": neighbours, "attention": self.state.attention[arcs]})

    def sample_graphs(self, n: int, seed: int = 0) -> list[Graph]:
        """Return `n` graphs from the posterior, drawn as those of Eq. 11 were."""
        check_count("n", n, least=0)
        check_count("seed", seed, least=0)
        graph, draws, generator = self.graph, self.state.draws, np.random.default_rng(seed)
        sampler = sampler_of(self.model, self.posterior.prior, graph, self.state.survey)
        chosen = generator.integers(count(draws), size=n)
        parameters = {index: params_at(draws, index) for index in set(chosen)}
        with isolated(seed):
            return [graph.with_edges(sampler(parameters[i], graph, generator)) for i in chosen]

    def diagnose(self) -> Diagnosis:
        """Check the posterior over ζ and Eq. 11's Monte Carlo error, and say what to change."""
        return diagnose(self)

    def to_arviz(self) -> Any:
        """Return `Posterior.to_arviz`, with a group for each further kind of draw.

        ``class_probabilities`` holds Eq. 11's single draws, thinned to 32 MiB and absent if one is
        larger. They are nested, not a chain. ``spurious_rate`` holds the noise model's.
        """
        from bgat_pyro.output.arviz_groups import Variable, export  # ArviZ takes seconds to import

        extra = {}
        if len(kept := self.state.average.kept):
            extra["class_probabilities"] = Variable(kept[None], ("node", "class"))
        if (noise := self.state.survey.noise) is not None:
            extra["spurious_rate"] = Variable(noise.samples["spurious_rate"], ("node",))
        return export(self.posterior, extra)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this fit to one file, which `load` opens."""
        from bgat_pyro.output.archive import save

        save(self, path)

    def _pairs(self, pairs: np.ndarray, **values: np.ndarray) -> pd.DataFrame:
        ids = self.graph.ids
        return pd.DataFrame({"source": ids[pairs[:, 0]], "target": ids[pairs[:, 1]], **values})

    def __repr__(self) -> str:
        return f"Fit({self.model!r}, {self.graph!r}, seed={self.seed})"

    def _repr_html_(self) -> str:
        confidence = self.state.probabilities.max(axis=1)
        unsure = (confidence < 0.5).sum()
        facts = {
            "Model": repr(self.model),
            "Graph": repr(self.graph),
            "Confidence": f"{confidence.mean():.0%} on average; under 50% for {unsure:,} nodes",
            "Edges": f"mean p_real {self.state.p_real.mean():.2f}"
            if self.graph.num_edges
            else "none",
            "Trust": repr(self.trust),
        }
        rows = (
            f"<tr><th>{name}</th><td>{html.escape(text)}</td></tr>" for name, text in facts.items()
        )
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'
