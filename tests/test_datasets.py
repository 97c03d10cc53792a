import collections
import functools
import http.server
import pickle
import socket
import threading

import numpy as np
import pytest
import scipy.sparse as sp

from bgat_pyro import load_dataset
from bgat_pyro.readers.planetoid import PARTS


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """Point downloads at a loopback port that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BGAT_PYRO_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        monkeypatch.setenv("BGAT_PYRO_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("BGAT_PYRO_DATA", raising=False)
        yield


@pytest.fixture
def serve(monkeypatch):
    servers, requests = [], []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            requests.append(self.path)

    def serve(folder):
        handler = functools.partial(Handler, directory=folder)
        servers.append(server := http.server.HTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("BGAT_PYRO_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        return requests

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


SIZES = {
    "cora": (2708, 5278, 1433, 7),
    "citeseer": (3327, 4552, 3703, 6),
    "dblp": (17716, 52867, 1639, 4),
    "amazon_photo": (7650, 119081, 745, 8),
    "coauthor_cs": (18333, 81894, 6805, 15),
    "facebook": (22470, 170823, 4714, 4),
    "flickr": (7575, 239738, 12047, 9),
    "texas": (183, 279, 1703, 5),
    "wisconsin": (251, 450, 1703, 5),
    "football": (115, 613, 0, 12),
    "polblogs": (1222, 16714, 0, 2),
    "karate": (34, 78, 0, 2),
}


@pytest.mark.parametrize("name", SIZES)
def test_published_sizes(data_dir, name):
    graph = load_dataset(name, data_dir)
    assert (graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes) == SIZES[name]
    assert (graph.labels < 0).sum() == (15 if name == "citeseer" else 0)


@pytest.mark.parametrize("name", ["cora", "citeseer"])
def test_planetoid_classes_have_the_names_and_words_of_the_linqs_files(data_dir, name):
    expected = collections.Counter()
    with (data_dir / f"linqs_{name}" / f"{name}.content").open() as file:
        for line in file:
            _, *words, topic = line.split()
            expected[topic, words.count("1")] += 1
    graph = load_dataset(name, data_dir / "planetoid")
    rows = graph.labels >= 0
    found = zip(graph.classes[graph.labels[rows]], graph.features.sum(axis=1)[rows], strict=True)
    assert collections.Counter(found) == expected


def test_pubmed_format_with_stand_in_features(data_dir, tmp_path, monkeypatch):
    for part in PARTS[1:]:
        name = f"ind.pubmed.{part}"
        (tmp_path / name).write_bytes((data_dir / "pubmed_partial" / name).read_bytes())
    monkeypatch.setenv("BGAT_PYRO_DATA", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="ind.pubmed.allx"):
        load_dataset("pubmed")

    stand_in = pickle.dumps(sp.eye(18717, 500, format="csr"), protocol=2)
    for new, old in ((b"sparse._csr", b"sparse.csr"), (b"numpy._core", b"numpy.core")):
        stand_in = stand_in.replace(new, old)
    (tmp_path / "ind.pubmed.allx").write_bytes(stand_in)
    graph = load_dataset("pubmed")
    assert (graph.num_nodes, graph.num_edges, graph.num_features) == (19717, 44324, 500)
    assert np.bincount(graph.labels).tolist() == [4103, 7739, 7875]


def test_a_download_happens_once(data_dir, serve):
    requests = serve(data_dir / "planetoid")
    assert load_dataset("cora").num_edges == load_dataset("Cora").num_edges == 5278
    assert sorted(requests) == sorted(f"/ind.cora.{part}" for part in PARTS)


def test_a_download_with_the_wrong_checksum_is_not_kept(tmp_path, serve):
    (tmp_path / "ind.cora.allx").write_text("something else")
    serve(tmp_path)
    with pytest.raises(FileNotFoundError, match="checksum"):
        load_dataset("cora")
    assert not list((tmp_path / "cache").iterdir())


def test_unavailable_and_unknown_data_sets():
    with pytest.raises(FileNotFoundError, match="could not be downloaded"):
        load_dataset("cora")
    with pytest.raises(FileNotFoundError, match="BGAT_PYRO_DATA"):
        load_dataset("dblp")
    with pytest.raises(ValueError, match="choose from cora"):
        load_dataset("kora")


def test_a_pickle_cannot_call_anything_outside_the_allow_list(tmp_path, capsys):
    for part in PARTS:
        (tmp_path / f"ind.cora.{part}").write_bytes(b"cbuiltins\nprint\n(S'ran'\ntR.")
    with pytest.raises(ValueError, match="builtins.print, which is not allowed"):
        load_dataset("cora", tmp_path)
    assert capsys.readouterr().out == ""
