"""The public benchmark graphs, by name."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from bgat_pyro.graph import Graph
from bgat_pyro.readers.matrices import read_mat, read_npz
from bgat_pyro.readers.planetoid import PARTS, read_planetoid

_PLANETOID_URL = (
    "https://raw.githubusercontent.com/kimiyoung/planetoid/"
    "af6abf468a772cc055bec88c52e4d6f51b7c37e3/data/"
)
_TIMEOUT_SECONDS = 10
_SHA256 = {
    "cora.allx": "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
    "cora.ally": "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
    "cora.tx": "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
    "cora.ty": "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
    "cora.graph": "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
    "cora.test.index": "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
    "citeseer.allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
    "citeseer.ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
    "citeseer.tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
    "citeseer.ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
    "citeseer.graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
    "citeseer.test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
    "pubmed.allx": "508e538e2abdccdd54c4d3e9f49d638b4af7107d85845f66ddea5a5152658b7e",
    "pubmed.ally": "0c37bbe3b5014ec365e9d393cf4791925e5ed94fb194305d74f064a8d7b50f0e",
    "pubmed.tx": "4eb5f5d0f30f26497eb0ac6ac9719d09c67e284f1ed0385c93f3ef27a671da3d",
    "pubmed.ty": "ee2e0d4819d9fbcc403689c3bf2e49face401b605932f093bc58ab6461130fdd",
    "pubmed.graph": "5b89f0036ca22909471f1e6558eb42fa06e0c730a577bde5b058b40638f81dc9",
    "pubmed.test.index": "b101d421688bbaecbd82e8a18f1e282378d6830f3a37666f28ebc47f844341b5",
}

# Planetoid numbers its classes. Their sizes, all different, identify them in the LINQS files.
_PLANETOID_CLASSES = {
    "cora": (
        "Theory",
        "Reinforcement_Learning",
        "Genetic_Algorithms",
        "Neural_Networks",
        "Probabilistic_Methods",
        "Case_Based",
        "Rule_Learning",
    ),
    "citeseer": ("AI", "ML", "IR", "DB", "Agents", "HCI"),
    "pubmed": None,
}


def load_dataset(name: str, folder: str | os.PathLike[str] | None = None) -> Graph:
    """Return a public benchmark graph with all of its labels.

    Parameters
    ----------
    name
        ``"karate"`` is built in. ``"cora"``, ``"citeseer"`` and ``"pubmed"`` are downloaded once
        and cached, unless a folder is given. ``"dblp"``, ``"amazon_photo"``, ``"coauthor_cs"``,
        ``"facebook"``, ``"flickr"``, ``"texas"``, ``"wisconsin"``, ``"football"`` and
        ``"polblogs"`` need a folder.
    folder
        The data set's own folder, or one with a subfolder for each data set. By default, the
        environment variable ``BGAT_PYRO_DATA``. With a folder, nothing is downloaded.

    Raises
    ------
    FileNotFoundError
        If the files are not in the folder, or cannot be downloaded.

    Examples
    --------
    >>> load_dataset("karate")
    Graph(34 nodes, 78 edges, 0 features, 34 labels in 2 classes)
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be one of {', '.join(NAMES)}, not {type(name).__name__}")
    key = name.lower()
    if key not in NAMES:
        raise ValueError(f"unknown data set {name!r}; choose from {', '.join(NAMES)}")
    if key == "karate":
        import networkx as nx

        return Graph(nx.karate_club_graph(), labels="club", weights=False)
    folder = folder or os.environ.get("BGAT_PYRO_DATA")
    if key in _PLANETOID_CLASSES:
        files = tuple(f"ind.{key}.{part}" for part in PARTS)
        home = _find(key, folder, "planetoid", files) if folder else _download(key)
        return read_planetoid(home, key, _PLANETOID_CLASSES[key])
    subfolder, files, read = _ON_DISK[key]
    home = _find(key, folder, subfolder, files)
    return read(*(home / file for file in files))


def _find(
    name: str, folder: str | os.PathLike[str] | None, subfolder: str, files: tuple[str, ...]
) -> Path:
    if not folder:
        raise FileNotFoundError(
            f"{name} is read from disk: pass the folder that holds {files[0]}, "
            "or set BGAT_PYRO_DATA"
        )
    root = Path(folder).expanduser()
    for home in (root / subfolder, root / name, root):
        if all((home / file).is_file() for file in files):
            return home
    raise FileNotFoundError(
        f"{name} needs {', '.join(files)}, which are not all in {root} or {root / subfolder}"
    )


def _download(name: str) -> Path:
    import pooch

    store = pooch.create(
        path=pooch.os_cache("bgat-pyro"),
        env="BGAT_PYRO_CACHE",
        base_url=os.environ.get("BGAT_PYRO_MIRROR") or _PLANETOID_URL,
        registry={f"ind.{file}": f"sha256:{digest}" for file, digest in _SHA256.items()},
    )
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    for file in (f"ind.{name}.{part}" for part in PARTS):
        try:
            store.fetch(file, downloader=downloader)
        except (OSError, ValueError) as error:
            cause = (
                "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
            )
            raise FileNotFoundError(
                f"{name} is not cached, and {file} could not be downloaded from "
                f"{store.base_url} ({cause}); pass a folder that holds it, or set BGAT_PYRO_DATA"
            ) from error
    return Path(store.abspath)


def _facebook(edges: Path, targets: Path, words: Path) -> Graph:
    nodes = pd.read_csv(targets).sort_values("id")
    pairs = pd.read_json(words, typ="series", convert_axes=False).explode().dropna()
    rows, columns = pairs.index.to_numpy(np.int64), pairs.to_numpy(np.int64)
    features = sp.csr_array(
        (np.ones(len(rows), bool), (rows, columns)), shape=(len(nodes), columns.max() + 1)
    )
    return Graph(pd.read_csv(edges), features, nodes["page_type"])


def _webkb(edges: Path, table: Path) -> Graph:
    nodes = pd.read_csv(table, sep="\t").sort_values("node_id")
    features = np.loadtxt(nodes["feature"].tolist(), delimiter=",", dtype=np.float32)
    return Graph(pd.read_csv(edges, sep="\t"), sp.csr_array(features), nodes["label"])


def _football(path: Path) -> Graph:
    import networkx as nx

    return Graph(nx.read_gml(path), labels="value", weights=False)


def _largest_component(path: Path) -> Graph:
    graph = read_npz(path)
    shape = (graph.num_nodes, graph.num_nodes)
    adjacency = sp.csr_array((np.ones(graph.num_edges), tuple(graph.edges.T)), shape=shape)
    _, component = connected_components(adjacency, directed=False)
    kept = np.flatnonzero(component == np.bincount(component).argmax())
    return Graph(adjacency[kept][:, kept], labels=graph.labels[kept])


_WEBKB_FILES = ("out1_graph_edges.txt", "out1_node_feature_label.txt")
_FACEBOOK_FILES = ("facebook_edges.csv", "facebook_target.csv", "facebook.json")
_ON_DISK: dict[str, tuple[str, tuple[str, ...], Callable[..., Graph]]] = {
    "dblp": ("dblp", ("dblp.npz",), read_npz),
    "amazon_photo": ("amazon_photo", ("amazon_photo.npz",), read_npz),
    "coauthor_cs": ("coauthor_cs", ("coauthor_cs.npz",), read_npz),
    "facebook": ("facebook_pages", _FACEBOOK_FILES, _facebook),
    "flickr": ("flickr", ("Flickr.mat",), read_mat),
    "texas": ("webkb_texas", _WEBKB_FILES, _webkb),
    "wisconsin": ("webkb_wisconsin", _WEBKB_FILES, _webkb),
    "football": ("football_gml", ("football.gml",), _football),
    "polblogs": ("prognn_polblogs", ("polblogs.npz",), _largest_component),
}

NAMES = (*_PLANETOID_CLASSES, *_ON_DISK, "karate")
