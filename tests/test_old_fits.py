"""What every release saved still opens, and answers as it did. Never regenerate a fixture."""

import io
from pathlib import Path

import numpy as np
import pytest
from answers import answers, later_answers
from test_archive import edited

import bgat_pyro as bp

FIXTURES = sorted(Path(__file__).parent.glob("fixtures/v*/*.bgat"))
DEFAULT_V1 = Path(__file__).parent / "fixtures" / "v1" / "default.bgat"


def inferred_on_first_use(fit, fixture):
    """Answers that the file does not hold. Another processor infers them only about the same."""
    if fixture.parent.name == "v3" and fixture.stem == "paper":
        return {"p_real", "p_missing", "missing pairs"}
    short = fit.state.priors[0].cut_short
    return {"memberships", "edge_probabilities", "log prior density"} if short else set()


def assert_alike(name, found, expected):
    if name == "missing pairs":
        assert len({*map(tuple, found)} & {*map(tuple, expected)}) >= 0.7 * len(expected)
    else:
        np.testing.assert_allclose(found, expected, 0.1, 0.05, err_msg=name)


def assert_answers(fit, fixture):
    found = answers(fit) | ({} if fixture.parent.name == "v1" else later_answers(fit))
    with np.load(fixture.with_suffix(".npz")) as saved:
        assert set(saved) == set(found)
        for name, expected in saved.items():
            if name in inferred_on_first_use(fit, fixture):
                assert_alike(name, found[name], expected)
            elif name == "predicted":  # Rounding may change one of Eq. 11's draws.
                np.testing.assert_allclose(found[name], expected, atol=0.03)
            elif expected.dtype.kind == "f":
                np.testing.assert_allclose(found[name], expected, 1e-4, 1e-6, err_msg=name)
            elif name == "times drawn":  # Rounding may move a few of 200 graphs' edges.
                assert np.abs(found[name] - expected).sum() <= 4
            else:
                np.testing.assert_array_equal(found[name], expected, err_msg=name)


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_answers_and_graphs_outlive_a_second_saving(fixture, tmp_path):
    assert_answers(fit := bp.load(fixture), fixture)
    fit.save(tmp_path / "again.bgat")
    assert_answers(bp.load(tmp_path / "again.bgat"), fixture)
    assert "memberships" in fit.to_arviz().posterior
    assert fit.class_shares()["share"].sum() == pytest.approx(1)
    repr(fit.diagnose())


def test_a_fit_of_format_1_is_refitted_before_it_predicts_and_says_so():
    fit = bp.load(DEFAULT_V1)
    with pytest.warns(UserWarning, match="saved by 0.1.0.*fitted again"):
        frame = fit.predict(fit.graph)
    assert (frame["label"] == fit.to_frame()["label"]).mean() > 0.85
    assert len(bp.BGAT().fit(fit.graph, start=fit).changed_labels()) < 8


@pytest.mark.parametrize("number", [5, 7, 8, 30, 31, 35, 36, 37])
def test_an_array_of_the_wrong_length_in_format_1_names_the_file(number, tmp_path):
    def shortened(content):
        array = np.load(io.BytesIO(content))
        np.save(buffer := io.BytesIO(), array[:-1])
        return buffer.getvalue()

    (path := tmp_path / "mine.bgat").write_bytes(DEFAULT_V1.with_stem("mcmc").read_bytes())
    with pytest.raises(ValueError, match="mine.bgat is damaged"):
        bp.load(edited(path, f"arrays/{number}.npy", shortened))
