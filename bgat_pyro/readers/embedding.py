"""Text by meaning, through sentence-transformers, with a cache on disk."""

import hashlib
import os
import sqlite3
import sys
import warnings
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

# Small enough for a laptop's processor, openly licensed, and measured in docs/your-data.md.
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
# Texts between writes to the cache, and so the most that an interruption loses.
TEXTS_PER_WRITE = 256
# Another process may be writing to the cache.
_LOCK_SECONDS = 30
_TABLE = "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"


def model_name(given: str | os.PathLike[str] | bool | None) -> str | None:
    """Return the name on the hub, or the folder's full path, that `text_model` stands for."""
    if given is None or isinstance(given, bool):
        return DEFAULT_MODEL if given else None
    folder = Path(given).expanduser()
    return str(folder.resolve()) if folder.is_dir() else os.fspath(given)


def embed(texts: list[str], model: str) -> np.ndarray:
    """Return an embedding of unit length for each text. Only those not yet cached are computed."""
    stamp = _stamp(model)
    keys = [hashlib.sha256(f"{stamp}\0{text}".encode()).digest() for text in texts]
    with closing(_open_cache()) as cache:
        query = "SELECT vector FROM embeddings WHERE key = ?"
        rows = {key: cache.execute(query, (key,)).fetchone() for key in keys}
        found = {key: row[0] for key, row in rows.items() if row}
        if lacking := {key: text for key, text in zip(keys, texts, strict=True) if not rows[key]}:
            found |= _compute(lacking, model, cache)
    return np.vstack([np.frombuffer(found[key], "<f4") for key in keys])


def _compute(texts: dict[bytes, str], model: str, cache: sqlite3.Connection) -> dict[bytes, bytes]:
    from tqdm.auto import tqdm

    encoder = _load(model)
    computed: dict[bytes, bytes] = {}
    # Texts of like length waste the least on padding.
    keys = sorted(texts, key=lambda key: len(texts[key]))
    shown = sys.stderr.isatty() or "ipykernel" in sys.modules
    with tqdm(total=len(keys), desc="Reading text", unit="text", disable=not shown) as bar:
        for start in range(0, len(keys), TEXTS_PER_WRITE):
            batch = keys[start : start + TEXTS_PER_WRITE]
            vectors = encoder.encode(
                [texts[key] for key in batch], normalize_embeddings=True, show_progress_bar=False
            )
            rows = [
                (key, row.astype("<f4").tobytes()) for key, row in zip(batch, vectors, strict=True)
            ]
            with suppress(sqlite3.OperationalError), cache:  # A full disk only costs time later.
                cache.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)
            computed.update(rows)
            bar.update(len(batch))
    return computed


def _stamp(model: str) -> str:
    """Identify a model. One in a folder becomes another when its files change."""
    files = sorted(path for path in Path(model).rglob("*") if path.is_file())
    return "\0".join([model, *(f"{f.stat().st_size} {f.stat().st_mtime_ns}" for f in files)])


def _open_cache() -> sqlite3.Connection:
    import pooch

    try:
        folder = Path(os.environ.get("BGAT_PYRO_CACHE") or pooch.os_cache("bgat-pyro")).expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / "embeddings.sqlite", timeout=_LOCK_SECONDS)) as trial:
            trial.execute(_TABLE)
        return sqlite3.connect(folder / "embeddings.sqlite", timeout=_LOCK_SECONDS)
    except (OSError, RuntimeError, sqlite3.Error):
        cache = sqlite3.connect(":memory:")  # A read-only install runs without a cache.
        cache.execute(_TABLE)
        return cache


def _load(model: str) -> Any:
    import torch

    # The libraries add warning filters, and draw weights before they load the real ones.
    with warnings.catch_warnings(), torch.random.fork_rng(devices=[]):
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise ValueError(
                "--text-model needs sentence-transformers: pip install 'bgat-pyro[text]'"
            ) from None
        try:
            return SentenceTransformer(model, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"--text-model {model!r} is not a folder or a hub's model that loads without "
                f"running its own code: {cause}"
            ) from error
