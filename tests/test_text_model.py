"""Text by meaning, with a real model. The tests skip where it cannot be had."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from bgat_pyro import read_graph
from bgat_pyro.readers import embedding
from bgat_pyro.readers.matching import features_like
from bgat_pyro.readers.reading import ReadWarning
from bgat_pyro.readers.records import graph_from_record, graph_record

EDGES = pd.DataFrame({"source": [0], "target": [1]})
# No two share a word, so only meaning can pair them.
TEXTS = ["a kitten chased mice", "interest rates rose sharply", "cats hunt small rodents"]
TEXTS += ["the bank raised borrowing costs", ""]


def read(texts=TEXTS, **options):
    return read_graph(EDGES, pd.DataFrame({"id": range(len(texts)), "t": texts}), False, **options)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("BGAT_PYRO_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    try:
        model = embedding._load(embedding.DEFAULT_MODEL)
    except ValueError as error:
        pytest.skip(str(error))
    model.save(str(path := tmp_path_factory.mktemp("model")), create_model_card=False)
    return path


def test_texts_of_one_meaning_are_close_and_are_embedded_once(folder, monkeypatch):
    graph = read(text_model=folder)
    features = graph.features.toarray()
    similar = features[:4] @ features[:4].T - 9 * np.eye(4)
    assert similar.argmax(axis=1).tolist() == [2, 3, 0, 1]
    assert not features[4].any()
    assert graph.feature_names[12] == "t: meaning 12"

    fitted = graph_from_record(graph_record(graph))
    grown = features_like(read([*TEXTS, "loans became more expensive"]), fitted)[0].toarray()
    np.testing.assert_array_equal(grown[:5], features)
    assert (features @ grown[5]).argmax() in (1, 3)

    monkeypatch.delattr(embedding, "_load")
    np.testing.assert_array_equal(read(text_model=folder).features.toarray(), features)


def test_the_end_of_a_long_text_counts_except_in_a_fit_of_format_2(folder):
    texts = ["This message is meant only for the person named above. " * 30 + t for t in TEXTS[:2]]
    graph = read(texts, text_model=folder)
    assert np.ptp(graph.features.toarray(), axis=0).max() > 1e-3
    record = graph_record(graph)
    del record["transforms"][0]["probe"]
    assert (
        np.ptp(features_like(read(texts), graph_from_record(record))[0].toarray(), 0).max() < 1e-6
    )


def test_another_model_in_the_folder_is_refused_and_the_cache_is_private(folder, tmp_path):
    shutil.copytree(folder, own := tmp_path / "own")
    fitted = read(text_model=own)
    assert [path.stat().st_mode & 0o077 for path in (tmp_path / "cache").iterdir()] == [0]
    model = embedding._load(str(own))
    next(model.parameters()).data.neg_()
    model.save(str(own), create_model_card=False)
    with pytest.raises(ValueError, match="is not the one that the fit used"):
        features_like(read(), fitted)


def test_a_models_own_code_is_not_run(folder, tmp_path):
    shutil.copytree(folder, own := tmp_path / "own")
    (own / "extra.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Pool: ...")
    modules = json.loads((own / "modules.json").read_text())
    modules[1]["type"] = "extra.Pool"
    (own / "modules.json").write_text(json.dumps(modules))
    with pytest.raises(ValueError, match="without running its own code"):
        read(text_model=own)
    assert not (tmp_path / "ran").exists()


def test_the_account_says_when_a_model_would_help():
    assert "--text-model" in read([*TEXTS, *(text + " today" for text in TEXTS)]).account
    assert "--text-model" not in read(["red", "blue"] * 3).account
    with pytest.warns(ReadWarning, match="No column holds text"):
        read(["red", "blue"] * 3, text_model=True)


def test_a_library_that_fails_to_import_is_named_with_the_cause(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ValueError, match=r"None in sys\.modules.*pip install"):
        read(text_model=True)
