"""Text models against word counts: a linear classifier on the text alone, at 5 labels a class.

Usage: python benchmarks/text_models.py NODES.csv [MODEL...]

The table has the columns id, label and text. A sample of its rows keeps the larger models quick.
The times include no loading, and are ratios to the first model.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import bgat_pyro as bp
from bgat_pyro.readers import embedding

ROWS, TIMED_ROWS, SPLITS, PER_CLASS = 800, 64, 20, 5
MODELS = ["all-MiniLM-L6-v2", "all-mpnet-base-v2", "paraphrase-multilingual-MiniLM-L12-v2"]


def accuracy(graph: bp.Graph) -> float:
    features, labels, scores = normalize(graph.features), graph.labels, []
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(graph.num_nodes)
        seen = (pd.Series(labels[order]).groupby(labels[order]).cumcount() < PER_CLASS).to_numpy()
        model = LogisticRegression().fit(features[order[seen]], labels[order[seen]])
        scores.append(model.score(features[order[~seen]], labels[order[~seen]]))
    return float(np.mean(scores))


def seconds(model: str, texts: list[str]) -> float:
    encoder = embedding._load(model)
    encoder.encode(texts[:2])
    started = time.process_time()
    encoder.encode(texts)
    return time.process_time() - started


def main(path: str, *models: str) -> None:
    nodes = pd.read_csv(path).dropna().sample(ROWS, random_state=0)
    edges = pd.DataFrame({"source": nodes["id"][:1].array, "target": nodes["id"][1:2].array})
    warnings.simplefilter("ignore")
    print(f"word counts: {accuracy(bp.read_graph(edges, nodes, 'label')):.1%}")
    times = []
    for model in models or [f"sentence-transformers/{name}" for name in MODELS]:
        score = accuracy(bp.read_graph(edges, nodes, "label", text_model=model))
        times.append(seconds(model, nodes["text"][:TIMED_ROWS].tolist()))
        print(f"{model}: {score:.1%}, {times[-1] / times[0]:.1f} times as long", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
