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
_PROBE = "Which model reads this sentence?"
_TABLE = "CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)"


def model_name(given: str | os.PathLike[str] | bool | None) -> str | None:
    """Return the name on the hub, or the folder's full path, that `text_model` stands for."""
    if given is None or isinstance(given, bool):
        return DEFAULT_MODEL if given else None
    folder = Path(given).expanduser()
    return str(folder.resolve()) if folder.is_dir() else os.fspath(given)


def embed(texts: list[str], model: str, whole: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return an embedding of unit length for each text, and one of a fixed text.

    A long text is read `whole`, in pieces, or else cut short. Only those not cached are computed.
    """
    from tqdm.auto import tqdm

    with closing(_open_cache()) as cache:
        stamp = _stamp(model).encode()
        probe = _cached(cache, stamp, [_PROBE]).get(_PROBE, b"")
        found = _cached(cache, probe + bytes(whole), texts)
        if len(found) < len(set(texts)):
            # A model may change under one name, so texts are kept under what it makes of the probe.
            encoder = _load(model)
            probe = _compute(encoder, [_PROBE], False, cache, stamp)[_PROBE]
            found = _cached(cache, salt := probe + bytes(whole), texts)
            lacking = sorted(set(texts) - found.keys(), key=lambda text: (len(text), text))
            shown = sys.stderr.isatty() or "ipykernel" in sys.modules
            for at in tqdm(
                range(0, len(lacking), TEXTS_PER_WRITE), "Reading text", disable=not shown
            ):
                found |= _compute(encoder, lacking[at : at + TEXTS_PER_WRITE], whole, cache, salt)
    vectors = np.vstack([np.frombuffer(found[text], "<f4") for text in texts])
    return vectors, np.frombuffer(probe, "<f4")


def _key(salt: bytes, text: str) -> bytes:
    return hashlib.sha256(salt + b"\0" + text.encode()).digest()


def _cached(cache: sqlite3.Connection, salt: bytes, texts: list[str]) -> dict[str, bytes]:
    query = "SELECT vector FROM embeddings WHERE key = ?"
    return {text: row[0] for text in texts for row in cache.execute(query, (_key(salt, text),))}


def _compute(
    encoder: Any, texts: list[str], whole: bool, cache: sqlite3.Connection, salt: bytes
) -> dict[str, bytes]:
    pieces = [_pieces(encoder, text) if whole else [text] for text in texts]
    flat = [piece for each in pieces for piece in each]
    vectors = encoder.encode(flat, normalize_embeddings=True, show_progress_bar=False)
    sums = np.add.reduceat(vectors, np.cumsum([0, *map(len, pieces[:-1])]))
    means = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-12)
    found = {text: row.astype("<f4").tobytes() for text, row in zip(texts, means, strict=True)}
    with suppress(sqlite3.OperationalError), cache:  # A full disk only costs time later.
        rows = [(_key(salt, text), vector) for text, vector in found.items()]
        cache.executemany("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", rows)
    return found


def _pieces(encoder: Any, text: str) -> list[str]:
    """Cut a text into equal pieces that the model reads in full, beside its own two tokens."""
    room = (encoder.max_seq_length or np.inf) - 2
    if len(text) <= room:
        return [text]
    tokens = encoder.tokenizer.encode(text, add_special_tokens=False, verbose=False)
    parts = np.array_split(tokens, int(np.ceil(len(tokens) / room)) or 1)
    return [encoder.tokenizer.decode(part) for part in parts] if parts[1:] else [text]


def _stamp(model: str) -> str:
    """Identify a model. One in a folder becomes another when its files change."""
    files = sorted(path for path in Path(model).rglob("*") if path.is_file())
    return "\0".join([model, *(f"{f.stat().st_size} {f.stat().st_mtime_ns}" for f in files)])


def _open_cache() -> sqlite3.Connection:
    import pooch

    try:
        folder = Path(os.environ.get("BGAT_PYRO_CACHE") or pooch.os_cache("bgat-pyro")).expanduser()
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (path := folder / "embeddings.sqlite").touch(0o600)  # Embeddings give away their text.
        path.chmod(0o600)
        cache = sqlite3.connect(path, timeout=_LOCK_SECONDS)
        cache.execute(_TABLE)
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
        except ImportError as error:
            raise ValueError(
                f"--text-model needs sentence-transformers ({error}): pip install 'bgat-pyro[text]'"
            ) from error
        try:
            return SentenceTransformer(model, trust_remote_code=False)
        except (OSError, ValueError, ImportError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(
                f"--text-model {model!r} is not a folder or a hub's model that loads without "
                f"running its own code: {cause}"
            ) from error
