"""ArviZ data on 0.23 and 1.x.

`.ci/arviz1` runs this file where torch is absent. It first runs it as a script where torch is
present, which saves the arrays of two real fits for `build` to be given.
"""

import os
import sys
import warnings
from importlib.util import find_spec

import matplotlib
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest

import bgat_pyro as bp
from bgat_pyro.inference.summaries.arviz_versions import PairDraws, Variable, build, named_axes
from bgat_pyro.inference.summaries.arviz_versions import arviz as az

matplotlib.use("Agg")
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="fitting needs torch")

CLUB = nx.karate_club_graph()
GRAPH = bp.Graph(
    list(CLUB.edges),
    labels=[CLUB.nodes[node]["club"] for node in CLUB],
    ids=[f"<é/{node}>" for node in CLUB],
)


def fitted_arrays():
    from bgat_pyro.inference.engines.simulation import prior_draws
    from bgat_pyro.inference.summaries.arviz_groups import pair_draws

    arrays = {}
    for size in (1, 2):
        prior = bp.MMSBM(size, 0.2, off_diagonal=1e-4)
        draws = bp.fit_prior(prior, GRAPH, bp.Gibbs(300, 50, 100, chains=2)).draws
        pairs = pair_draws(prior, GRAPH, draws, prior_draws(prior, GRAPH, 10, 0))
        parts = draws.samples | draws.stats | pairs._asdict()
        arrays |= {f"{name}{size}": array for name, array in parts.items()}
    return arrays


@pytest.fixture(scope="module")
def data():
    saved = os.environ.get("BGAT_PYRO_FITTED_ARRAYS")
    arrays = dict(np.load(saved)) if saved else fitted_arrays()

    def one(size):
        sites = ("memberships", "block_rates")
        groups = {
            "posterior": {n: named_axes(n, arrays[f"{n}{size}"], 34, size) for n in sites},
            "sample_stats": {"sum": Variable(arrays[f"block_rates{size}"].sum(-1))},
        }
        return build(GRAPH, groups, PairDraws(*(arrays[f"{n}{size}"] for n in PairDraws._fields)))

    return {"one": one(1), "two": one(2)}


@pytest.fixture
def lenient():
    """ArviZ warns about short chains, such as these, and Matplotlib about ArviZ."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def test_summary_names_nodes_by_their_ids(data):
    table = az.summary(data["two"], round_to=6)
    expected = data["two"].posterior["memberships"].sel(node="<é/5>", community=1).mean()
    assert table.loc["memberships[<é/5>, 1]", "mean"] == pytest.approx(float(expected), abs=1e-5)
    assert len(table) == 34 * 2 + 2
    assert table["r_hat"].between(0.9, 2).all()


def test_trace_plot_draws_each_chain(data, lenient):
    az.plot_trace(data["two"], var_names=["block_rates"])
    lines = [line for axes in plt.gcf().axes for line in axes.lines]
    plt.close("all")
    assert sum(len(line.get_ydata()) == 100 for line in lines) == 4


def test_loo_matches_the_closed_form_and_compare_ranks(data, lenient):
    result = az.loo(data["one"], var_name="edges", reff=1.0)
    # One community is a Beta(1, 1) coin, whose leave-one-out probabilities are known.
    exact = 78 * np.log(78 / 562) + 483 * np.log(483 / 562)
    found = result.elpd_loo if az.__version__.startswith("0.") else result.elpd
    assert found == pytest.approx(exact, abs=0.5)
    assert np.isfinite(az.loo(data["two"]).se)
    assert list(az.compare(data).index) == ["two", "one"]


def test_loo_takes_pairs_whose_probability_never_varies(lenient):
    generator, pairs = np.random.default_rng(0), np.array([[0, 1], [0, 9], [1, 9]])
    chance = np.full((1, 200, 3), 1e-4, np.float32)
    chance[0, :, 0], chance[0, :5, 1] = generator.uniform(0.4, 0.6, 200), 2e-4
    linked = np.array([True, False, False])
    scores = np.log(np.where(linked, chance, 1 - chance))
    groups = {"posterior": {"x": Variable(chance[..., 0])}}
    result = az.loo(build(GRAPH, groups, PairDraws(pairs, linked, scores, chance)), reff=1.0)
    found = result.elpd_loo if az.__version__.startswith("0.") else result.elpd
    assert found == pytest.approx(np.log(0.49), abs=0.03)


def test_netcdf_round_trip(data, tmp_path):
    original, path = data["two"], str(tmp_path / "draws.nc")
    original.to_netcdf(path)
    loaded = az.from_netcdf(path)
    for group in (
        "posterior",
        "sample_stats",
        "log_likelihood",
        "posterior_predictive",
        "prior_predictive",
        "observed_data",
        "constant_data",
    ):
        assert loaded[group].attrs["inference_library"] == "bgat-pyro"
        for name in original[group].variables:
            np.testing.assert_array_equal(loaded[group][name], original[group][name])


@pytest.mark.parametrize("ids", [[(0, 1), (1, 1)], [1, "1"], [2**70, 3], [0.5, "a"]])
def test_awkward_ids_survive_netcdf(ids, tmp_path):
    graph, path = bp.Graph([[0, 1]], ids=ids), str(tmp_path / "draws.nc")
    build(graph, {"posterior": {"x": Variable(np.zeros((1, 3, 2)), ("node",))}}).to_netcdf(path)
    assert len(set(az.from_netcdf(path).posterior["node"].values)) == 2


@needs_torch
def test_posterior_has_every_group(tmp_path):
    posterior = bp.fit_prior(bp.MMSBM(3, assortative=False), GRAPH, bp.NUTS(4, 4, 2, max_depth=2))
    data = posterior.to_arviz()
    assert data.posterior["block_matrix"].dims == ("chain", "draw", "community", "to_community")
    assert data.prior["memberships"].shape == (1, 100, 34, 3)
    assert data.sample_stats["diverging"].shape == (2, 4)
    assert data.observed_data["edges"].sum() == 78
    source, target = (GRAPH.ids.get_indexer(data.constant_data[n]) for n in ("source", "target"))
    shares, rates = (data.posterior[name].values[1, 2] for name in ("memberships", "block_matrix"))
    chance = (shares @ rates @ shares.T)[source, target]
    expected = np.log(np.where(data.observed_data["edges"], chance, 1 - chance))
    np.testing.assert_allclose(data.log_likelihood["edges"][1, 2], expected, atol=1e-4)
    data.to_netcdf(str(tmp_path / "draws.nc"))


@needs_torch
def test_informed_priors_name_communities_and_are_not_scored():
    prior = bp.MMSBM().informed_by(np.eye(2)[GRAPH.labels])
    data = bp.fit_prior(prior, GRAPH, bp.SVI(5, 3)).to_arviz()
    assert list(data.posterior["community"]) == ["Mr. Hi", "Officer"]
    assert not hasattr(data, "log_likelihood")


@needs_torch
def test_large_graphs_share_one_uniform_sample_of_pairs():
    graph = bp.Graph(np.arange(1000).reshape(-1, 2))
    with pytest.warns(UserWarning, match=r"10,000 pairs, which holds only \d+ of the 500 edges"):
        first, second = (
            bp.fit_prior(bp.MMSBM(size), graph, bp.SVI(2, 2), size).to_arviz() for size in (1, 2)
        )
    assert first.log_likelihood["edges"].shape == (1, 2, 10_000)
    np.testing.assert_array_equal(first.constant_data["target"], second.constant_data["target"])


def popularity(graph):
    import pyro

    with pyro.plate("nodes", graph.num_nodes):
        pull = pyro.sample("pull", pyro.distributions.Normal(-1.0, 1.0))
    return lambda source, target: (pull[source] + pull[target]).sigmoid()


EXPORTED = {
    "mmsbm": lambda: ("mmsbm", {"observations": ["labels"]}),
    "degree-corrected": lambda: (bp.DegreeCorrected(assortative=False), {}),
    "auto": lambda: (bp.DegreeCorrected("auto"), {}),
    "closure": lambda: ("triadic-closure", {}),
    "latent space": lambda: ("latent-space", {}),
    "covariates": lambda: (bp.Covariates({"club": bp.same(GRAPH.labels)}, bp.MMSBM()), {}),
    "measured": lambda: (popularity, {"measurement": bp.EdgeNoise()}),
}


@needs_torch
@pytest.mark.parametrize("case", EXPORTED)
def test_exported_draws_are_the_models_sites(case):
    import pyro
    import torch

    from bgat_pyro.inference.engines.draws import params_at
    from bgat_pyro.inference.isolation import isolated

    prior, parts = EXPORTED[case]()
    posterior = bp.fit_prior(prior, GRAPH, bp.SVI(30, 10), **parts)
    data, model = posterior.to_arviz(), posterior.pyro_model()
    drawn = {name: torch.tensor(each.values[0]) for name, each in data.posterior.items()}
    with isolated(0):
        exported, fitted = (
            pyro.poutine.trace(pyro.condition(model, values)).get_trace()
            for values in ({n: v[3] for n, v in drawn.items()}, params_at(posterior.draws, 3))
        )
        edges = pyro.infer.Predictive(model, drawn)(observed=False)["edges"]
    assert exported.log_prob_sum().item() == pytest.approx(fitted.log_prob_sum().item())
    assert set(data.prior) >= set(posterior.draws.samples) & set(drawn)
    assert 50 < edges.sum() / 10 < 125  # The club has 78.
    if case != "closure":
        [(name, terms)] = data.log_likelihood.items()
        wanted = fitted.nodes[name]["log_prob_sum"].item()
        assert float(terms[0, 3].sum()) == pytest.approx(wanted, rel=1e-4)


@needs_torch
def test_auto_exports_the_number_of_communities():
    posterior = bp.fit_prior(bp.MMSBM("auto"), GRAPH, bp.Gibbs(10, chains=2))
    counts = posterior.to_arviz().posterior["communities"]
    shares = posterior.occupied_communities()
    assert counts.shape == (2, 10)
    assert float(counts.mean()) == pytest.approx(shares @ shares.index)


if __name__ == "__main__":
    np.savez(sys.argv[1], **fitted_arrays())
