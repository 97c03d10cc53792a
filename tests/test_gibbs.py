"""The block models' own sampler, against enumeration, importance sampling and NUTS."""

import itertools
from collections import defaultdict

import joblib
import numpy as np
import pytest
from own_prior import Coin, Popularity, planted
from scipy.special import betaln, gammaln, ndtr, softmax
from scipy.stats import iqr

import bgat_pyro as bp
from bgat_pyro.inference.engines.draws import infer, varying
from bgat_pyro.inference.engines.gibbs import chain, terms
from bgat_pyro.models.observations.edge_attributes import ObservedAttributes
from bgat_pyro.models.observations.labels import ObservedLabels
from bgat_pyro.models.priors.wedges import _turns

EDGES = [[0, 1], [0, 2], [1, 2], [2, 3], [3, 4]]
NAMING = np.array([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]])


def run(prior, graph, sweeps=2500, **observed):
    draws = infer(prior, graph, bp.Gibbs(sweeps, 50, sweeps, 1), 0, align=False, **observed)
    return {name: array[0].astype(float) for name, array in varying(draws).items()}


def mean_and_error(values):
    batches = values.reshape(25, -1).mean(1)
    return batches.mean(), batches.std(ddof=1) / 5


def enumerated(graph, alpha, labels):
    """Return E[π_00], E[π_30] and E[B_01]: Eq. 9 summed over z, with π and B integrated out."""
    pairs = list(itertools.combinations(range(4), 2))
    linked = [list(pair) in graph.edges.tolist() for pair in pairs]
    z = np.array(list(itertools.product(range(2), repeat=14)))
    owners = np.append(np.ravel(pairs), labels.rows)
    counts = np.stack([(z == k) @ np.eye(4)[owners] for k in range(2)], -1) + alpha
    blocks = (z[:, 0:12:2] + z[:, 1:12:2])[..., None] == np.arange(3)
    a, b = 1 + blocks[:, linked].sum(1), 1 + blocks[:, np.logical_not(linked)].sum(1)
    named = np.log(labels.naming[z[:, 12:], labels.classes]).sum(1)
    weights = softmax(gammaln(counts).sum((1, 2)) + betaln(a, b).sum(1) + named)
    shares = counts[..., 0] / counts.sum(-1)
    return weights @ np.column_stack([shares[:, 0], shares[:, 3], (a / (a + b))[:, 1]])


def errors_from_enumeration():
    graph = bp.Graph([[0, 1], [0, 2], [0, 3]])
    labels = ObservedLabels(np.array([0, 1]), np.array([0, 1]), NAMING[:2], np.ones(2))
    found = run(bp.MMSBM(2, 1.0, (1, 1), assortative=False), graph, 7000, observations=[labels])
    values = (
        found["memberships"][:, 0, 0],
        found["memberships"][:, 3, 0],
        found["block_rates"][:, 1],
    )
    means, errors = np.transpose([mean_and_error(each) for each in values])
    return abs(means - enumerated(graph, 1.0, labels)) / errors


def test_gibbs_agrees_with_enumeration():
    assert errors_from_enumeration().max() < 4


def test_a_sampler_without_the_bright_pairs_fails_that(monkeypatch):
    nothing = [np.zeros(0, np.int64)] * 3 + [np.zeros(0)]
    monkeypatch.setattr(terms.Augmentation, "_bright", lambda *_: nothing)
    assert errors_from_enumeration().max() > 4


def prior_sample(prior, graph, size, marks):
    """Draw every site with NumPy, from the definitions in docs/priors.md."""
    generator, nodes, k = np.random.default_rng(0), graph.num_nodes, prior.num_communities(graph)

    def dirichlet(alpha):
        logs = np.log(generator.gamma(alpha + 1)) - generator.exponential(size=alpha.shape) / alpha
        return softmax(logs, -1)

    def about(mean, shape):
        mean = np.clip(mean, 1e-12, 1 - 1e-12)
        return generator.beta(1 / (1 - mean), 1 / mean, shape)

    sites = {"concentration": np.exp(generator.uniform(*np.log(prior.concentration_range), size))}
    alpha = sites["concentration"][:, None] * np.ones(k)
    if prior.automatic:
        sites["community_weights"] = dirichlet(np.full((size, k), prior.community_mass / k))
        alpha = alpha * sites["community_weights"] + 1e-12
    sites["memberships"] = dirichlet(np.repeat(alpha[:, None], nodes, 1))
    sites |= {name: about(mean, size) for name, mean in prior.level_means(graph).items()}
    rows, columns = np.indices((k, k)).reshape(2, -1) if graph.directed else np.triu_indices(k)
    means = np.where(rows == columns, sites["within_rate"][:, None], sites["between_rate"][:, None])
    sites["block_rates"] = about(means[:, [0] * k] if prior.assortative else means, None)
    sites["attribute_shares"] = dirichlet(np.ones((size, len(rows), 2))) if marks else None
    if isinstance(prior, bp.DegreeCorrected):
        spread = generator.uniform(*prior.spread_range, (size, 1))
        logs = generator.normal(-(spread**2) / 2, spread, (size, nodes * (1 + graph.directed)))
        sites |= {"degree_spread": spread[:, 0], "log_weights": logs}
    if isinstance(prior, bp.TriadicClosure):
        sites["introductions"] = generator.exponential(prior.typical_introductions, size)
    return sites


def summaries(prior, graph, sites, labels, marks):
    """Return quantities that no relabelling changes, and the likelihood, for each draw."""
    shares = sites["memberships"]
    size, nodes, k = shares.shape

    def chances(entries):
        if entries.size == size * k * k:
            return shares @ entries.reshape(size, k, k) @ shares.swapaxes(1, 2)
        matrix = np.zeros((size, k, k))
        matrix[:, *np.triu_indices(k)] = matrix[:, *np.triu_indices(k)[::-1]] = entries
        return chances(matrix)

    rates = sites["block_rates"].reshape(size, -1)
    if prior.assortative:
        between = sites["between_rate"][:, None, None]
        matrix = between + (1 - between) * rates[:, None] * np.eye(k)
        rates = matrix.reshape(size, -1) if graph.directed else matrix[:, *np.triu_indices(k)]
    chance = plain = chances(rates)
    found = {name: np.log(v) for name, v in sites.items() if v is not None and v.ndim == 1}
    if "log_weights" in sites:
        weights = np.exp(sites["log_weights"]).reshape(size, nodes, -1)
        odds = prior.largest_odds * plain * weights[:, :, :1] * weights[:, None, :, -1]
        chance, found["weight"] = odds / (1 + odds), np.log(weights[:, 2, -1])
    found |= {"p01": chance[:, 0, 1], "p30": chance[:, 3, 0], "rate": rates.max(1)}
    found["overlap"] = (shares[:, 0] * shares[:, 4]).sum(1)
    if prior.automatic:
        found["largest"] = sites["community_weights"].max(1)
        found["active"] = (sites["community_weights"] > 2e-11).sum(1)
    likelihood = edge_likelihood(graph, chance, sites.get("introductions"))
    if labels:
        named = (shares[:, labels.rows] * labels.naming.T[labels.classes]).sum(-1)
        likelihood *= (named**labels.repeats).prod(1)
    if marks:
        first = (chances(rates * sites["attribute_shares"].reshape(size, -1, 2)[..., 0]) / plain)[
            :, *graph.edges.T
        ]
        likelihood *= np.where(marks.codes, 1 - first, first).prod(1)
        found["mark"] = first[:, 0]
    return found, likelihood


def edge_likelihood(graph, chance, introductions):
    """Decide each pair in its turn, as the closure prior's docstring says."""
    nodes, likelihood = graph.num_nodes, 1.0
    pairs = (itertools.permutations if graph.directed else itertools.combinations)(range(nodes), 2)
    offers, neighbours = defaultdict(float), defaultdict(list)
    for i, j in sorted(pairs, key=lambda pair: _turns(pair[0] * nodes + pair[1])):
        absent = 1 - chance[:, i, j]
        if introductions is not None:
            absent = absent * np.exp(-introductions * offers[frozenset((i, j))])
        if [i, j] in graph.edges.tolist():
            likelihood = likelihood * (1 - absent)
            for centre, new in ((i, j), (j, i)):
                for other in neighbours[centre]:
                    offers[frozenset((new, other))] += 1 / len(neighbours[centre])
                neighbours[centre].append(new)
        elif [i, j] not in graph.unobserved.tolist():
            likelihood = likelihood * absent
    return likelihood


WIDE = {"concentration_range": (0.2, 1.0), "typical_degrees": (2.0, 1.0)}
DEGREES = WIDE | {"spread_range": (0.3, 1.0), "largest_odds": 3.0}
AUTO = {"most_communities": 3, "community_mass": 0.12}
CASES = {
    "assortative": (bp.MMSBM(2, **WIDE), False, False),
    "directed, labels, marks": (bp.MMSBM(2, assortative=False, **WIDE), True, True),
    "degrees": (bp.DegreeCorrected(2, **DEGREES), False, False),
    "degrees, directed": (bp.DegreeCorrected(2, assortative=False, **DEGREES), True, True),
    "closure": (bp.TriadicClosure(2, **DEGREES), False, False),
    "closure, labels, marks": (bp.TriadicClosure(2, assortative=False, **DEGREES), False, True),
    "auto": (bp.MMSBM("auto", **WIDE, **AUTO), False, False),
    "auto, degrees": (
        bp.DegreeCorrected("auto", assortative=False, **DEGREES, **AUTO),
        False,
        True,
    ),
}


def errors_from_importance_sampling(case, sweeps=1500, size=60_000):
    prior, directed, observed = CASES[case]
    edges = EDGES + [[1, 0], [4, 3]] * directed
    graph = bp.Graph(edges, directed=directed, unobserved=[[1, 4]])
    labels = marks = None
    if observed:
        naming = NAMING[: prior.num_communities(graph)]
        labels = ObservedLabels(np.array([0, 4]), np.array([0, 1]), naming, np.array([1.0, 2.5]))
        marks = ObservedAttributes((graph.edges.max(1) > 2).astype(int), 2)
    sampled = run(prior, graph, sweeps, observations=[each for each in (labels, marks) if each])
    found = summaries(prior, graph, sampled, labels, marks)[0]
    wanted, weights = summaries(
        prior, graph, prior_sample(prior, graph, size, marks), labels, marks
    )
    weights, errors = weights / weights.sum(), {}
    for name, values in wanted.items():
        (mean, error), truth = mean_and_error(found[name]), weights @ values
        errors[name] = (mean - truth) / np.hypot(error, np.linalg.norm(weights * (values - truth)))
    return errors


@pytest.mark.parametrize("case", CASES)
def test_gibbs_agrees_with_importance_sampling(case, monkeypatch):
    monkeypatch.setattr(chain, "REGROUPING_PERIOD", 2)
    monkeypatch.setattr(chain, "CLUSTERED_NODES", 0)
    errors = errors_from_importance_sampling(case)
    assert max(map(abs, errors.values())) < 4, errors


def test_gibbs_agrees_with_nuts():
    graph, prior = bp.Graph(EDGES), bp.MMSBM(2, 0.5, off_diagonal=0.1)
    gibbs, nuts = (
        bp.fit_prior(prior, graph, e)
        for e in (bp.Gibbs(1500, chains=1), bp.NUTS(400, 50, 1, max_depth=3))
    )
    np.testing.assert_allclose(gibbs.edge_probabilities(), nuts.edge_probabilities(), atol=0.04)
    rates = [np.sort(each.draws.samples["block_rates"][0]) for each in (gibbs, nuts)]
    np.testing.assert_allclose(*(each.mean(0) for each in rates), atol=0.05)
    np.testing.assert_allclose(*(iqr(each, axis=0) for each in rates), rtol=0.3)


@pytest.mark.parametrize(("memory", "sweeps"), [(0, 500), (0.98, None), (1, 8000)])
def test_chains_are_lengthened_until_they_mix(memory, sweeps):
    class Sticky:
        def __init__(self, model, start, generator):
            self.generator, self.state = generator, generator.normal()

        def displace(self):
            pass

        def sweep(self):
            self.state = memory * self.state + (1 - memory**2) ** 0.5 * self.generator.normal()

        def values(self):
            return {"rate": np.float32(ndtr(self.state))}

    class Swept(Coin):
        sweeper = Sticky

    draws = infer(Swept(), bp.Graph(EDGES), bp.Gibbs(draws=101), 0)
    done, rates = draws.history["sweeps"][0], draws.samples["rate"]
    assert done == sweeps if sweeps else done > 1000
    assert rates.shape == (4, 101) and (memory == 1 or len(np.unique(rates)) == rates.size)


def blocks(size, nodes=30):
    return planted(size * nodes, np.where(np.eye(size), 12 / nodes, 2 / (size * nodes)))


@pytest.mark.parametrize(
    ("size", "engine"), [(1, "gibbs"), (3, "gibbs"), (12, "gibbs"), (5, "svi")]
)
def test_auto_finds_the_planted_number(size, engine):
    graph = blocks(size) if size > 1 else planted(150, [[0.06]])
    engine = {"gibbs": bp.Gibbs(80, chains=2), "svi": bp.SVI(60, 20)}[engine]
    posterior = bp.fit_prior(bp.MMSBM("auto"), graph, engine)
    assert posterior.memberships.shape == (graph.num_nodes, size)
    np.testing.assert_allclose(posterior.memberships.sum(1), 1)
    assert posterior.occupied_communities().idxmax() == size
    assert posterior.draws.samples["memberships"].shape[-1] > size


@pytest.mark.parametrize("start", ["merged", "split"])
def test_merging_and_splitting_mend_a_wrong_start(start, monkeypatch):
    graph, prior = blocks(2, 40), bp.MMSBM("auto", 0.05, off_diagonal=0.025, most_communities=4)
    rows = np.arange(80)
    groups = {"merged": 0 * rows, "split": np.where(rows % 4 == 3, 2, rows % 2)}[start]
    given = prior.start(graph, np.random.default_rng(0), np.eye(4)[groups])
    given["community_weights"][groups.max() + 1 :] = 1e-20
    monkeypatch.setattr(bp.MMSBM, "start", lambda *_: given)
    monkeypatch.setattr(chain, "move_nodes", lambda *_: None)
    monkeypatch.setattr(chain, "DISPLACED", 0)
    given["memberships"] = given["memberships"].round()
    monkeypatch.setattr(chain, "REGROUPING_PERIOD", 1)
    posterior = bp.fit_prior(prior, graph, bp.Gibbs(1, 60, chains=1))
    found = posterior.memberships.argmax(1)
    assert posterior.memberships.shape[1] == 2
    assert abs((found == graph.labels).mean() - 0.5) > 0.45


def test_a_clique_apart_from_the_rest_changes_community_as_one(monkeypatch):
    clique = np.array(list(itertools.combinations(range(160, 164), 2)))
    half = 2 * planted(80, [[0.15]]).edges  # Twice, so that the clique has no reason to prefer one.
    graph, prior = bp.Graph(np.vstack([half, half + 1, clique])), bp.MMSBM(2, 0.05)
    start = np.eye(2)[np.arange(164) % 2 * (np.arange(164) < 160)]

    def changes():
        sides = run(prior, graph, 200, memberships=start)["memberships"][:, 160:, 0].mean(1).round()
        return np.count_nonzero(np.diff(sides))

    assert changes() > 25
    monkeypatch.setattr(chain, "CLUSTERED_NODES", 1000)
    assert changes() < 8


def test_threads_give_the_draws_of_one_thread():
    graph, engine = blocks(2), bp.Gibbs(10, chains=2)
    serial = bp.fit_prior("degree-corrected", graph, engine).draws.samples
    with joblib.parallel_config("threading", n_jobs=2):
        np.testing.assert_equal(
            bp.fit_prior("degree-corrected", graph, engine).draws.samples, serial
        )
    assert not np.array_equal(*serial["block_rates"])


class Halved(bp.MMSBM):
    def edge_probabilities(self, *arguments):
        return super().edge_probabilities(*arguments) / 2


@pytest.mark.parametrize(
    ("prior", "nodes", "parts", "engine"),
    [
        (Halved(), 10, {}, bp.NUTS(2, 2, 1)),
        (bp.MMSBM(), 10, {"measurement": bp.EdgeNoise()}, bp.NUTS(2, 2, 1)),
        (bp.MMSBM(), 10, {"observations": ["labels"]}, bp.Gibbs(2, 2, chains=1)),
        (Popularity(), 200, {}, bp.Langevin(2, 2, chains=1)),
    ],
)
def test_a_model_that_no_sweeps_describe_takes_the_general_path(prior, nodes, parts, engine):
    posterior = bp.fit_prior(prior, blocks(2, nodes), bp.Gibbs(2, 2, chains=1), **parts)
    assert posterior.engine == engine
    direct = bp.fit_prior(prior, blocks(2, nodes), engine, **parts)
    np.testing.assert_equal(posterior.draws.samples, direct.draws.samples)
