import io
from functools import partial

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import bgat_pyro as bp

# As mathematics, the first cannot be typeset. A legend would hide the second.
CLASSES = ["$a_b_c$", "_hidden"]


@pytest.fixture(scope="module")
def truth():
    club = bp.load_dataset("karate")
    ids = [f"$n_{row}_$" for row in range(34)]
    return bp.Graph(club.edges, labels=club.labels, ids=ids, classes=CLASSES)


@pytest.fixture(scope="module")
def fit(truth):
    return bp.BGAT(inference=bp.SVI(20, 8)).fit(truth.keep_labels([0, 33]))


@pytest.fixture
def ax():
    return Figure().subplots()


def texts(ax):
    ax.figure.savefig(io.BytesIO(), format="png")
    return [text.get_text() for text in ax.findobj(Text)]


@pytest.mark.parametrize("name", ["graph", "memberships", "block_matrix", "adjacency"])
def test_plots_use_the_given_axes_and_show_class_names_as_text(fit, ax, name):
    assert getattr(bp.plots, name)(fit, ax=ax) is ax
    assert set(CLASSES) <= set(texts(ax))


def test_new_axes_are_made_when_none_are_given(truth):
    ax = bp.plots.graph(truth)
    plt.close(ax.figure)
    assert len(ax.collections[0].get_segments()) == 78
    assert len(ax.collections[2].get_offsets()) == 34


def test_graphs_can_share_a_layout(truth):
    posterior = bp.fit_prior(bp.MMSBM(2), truth, bp.Gibbs(10, chains=1))
    shown = [
        (truth, None),
        (posterior, truth),
        (posterior.sample_graphs(1)[0], truth),
        (posterior, None),
    ]
    axes = [bp.plots.graph(each, ax=Figure().subplots(), like=like) for each, like in shown]
    first, *others = (ax.collections[2].get_offsets() for ax in axes)
    assert [np.array_equal(first, other) for other in others] == [True, True, False]
    assert "community 1" in texts(axes[1])
    with pytest.raises(ValueError, match="same nodes"):
        bp.plots.graph(truth, like=bp.Graph([[0, 1]]))


def test_display_names_stand_in_for_ids(truth):
    named = bp.Graph(truth.edges, labels=truth.labels, names=[f"$m_{row}_$" for row in range(34)])
    fit = bp.BGAT(inference=bp.SVI(20, 8)).fit(named.keep_labels([0, 33]))
    for draw in (bp.plots.graph, bp.plots.memberships, partial(bp.plots.attention, node=33)):
        assert "$m_32_$" in texts(draw(fit, ax=Figure().subplots()))


def test_uncertainty_colours_the_nodes(fit, ax):
    dots = bp.plots.graph(fit, "uncertainty", ax).collections[2]
    np.testing.assert_allclose(dots.get_array(), np.sort(1 - fit.probabilities.max(axis=1)))


def test_the_sorted_adjacency_and_the_block_matrix_show_two_cliques():
    cliques = nx.disjoint_union(nx.complete_graph(6), nx.complete_graph(6))
    shuffled = np.random.default_rng(0).permutation(12)[np.array(cliques.edges)]
    posterior = bp.fit_prior(bp.MMSBM(communities=2), bp.Graph(shuffled), bp.SVI(steps=100))
    left, right = Figure().subplots(1, 2)
    image = bp.plots.adjacency(posterior, left).images[0].get_array()
    np.testing.assert_array_equal(image, nx.to_numpy_array(cliques))
    rates = bp.plots.block_matrix(posterior, ax=right).images[0].get_array()
    assert rates.diagonal().min() > 0.7 > 0.05 > rates[0, 1]
    assert "Block rates: mean and 90% interval" in texts(right)


def test_reliability_uses_only_unseen_labels(fit, truth, ax):
    confidence, accuracy = bp.plots.reliability(fit, truth, 1, ax).lines[1].get_xydata()[0]
    unseen = fit.probabilities[1:33]
    assert confidence == pytest.approx(unseen.max(axis=1).mean())
    assert accuracy == pytest.approx((unseen.argmax(axis=1) == truth.labels[1:33]).mean())


def test_predictive_checks(fit):
    check = fit.posterior.predictive_check(10)
    left, right = Figure().subplots(1, 2)
    at_least = bp.plots.predictive_check(check, ax=left).lines[0].get_ydata()
    assert (at_least[0], at_least[17]) == (1, 1 / 34)
    assert bp.plots.predictive_check(check, "triangles", right).lines[0].get_xdata()[0] == 45
    with pytest.raises(ValueError, match="choose from degrees, density"):
        bp.plots.predictive_check(check, "squares")


def test_attention_has_a_bar_for_the_node_and_each_neighbour(fit, ax):
    bars = bp.plots.attention(fit, "$n_33_$", ax=ax).patches
    assert len(bars) == 18
    assert sum(bar.get_width() for bar in bars) == pytest.approx(1, abs=1e-5)
    assert "$n_32_$" in texts(ax)


def test_what_cannot_be_drawn_is_refused(fit, truth):
    with pytest.raises(ValueError, match="pass the fit"):
        bp.plots.graph(truth, "uncertainty")
    with pytest.raises(ValueError, match="needs truth"):
        bp.plots.reliability(fit)
    with pytest.raises(ValueError, match="no block matrix"):
        bp.plots.block_matrix(bp.fit_prior("observed", truth))


def test_a_wrong_type_is_told_what_the_plot_needs(fit, truth):
    for draw in (bp.plots.graph, bp.plots.memberships, bp.plots.reliability):
        with pytest.raises(TypeError, match="needs a .*Fit.*not ndarray"):
            draw(truth.labels)
    with pytest.raises(TypeError, match="needs truth as a Graph"):
        bp.plots.reliability(fit, truth.labels)
