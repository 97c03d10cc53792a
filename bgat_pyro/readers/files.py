"""Opening a file, gzipped or not, once its unpacked size is known to be within the limits."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from bgat_pyro.limits import check_limit

_CHUNK_BYTES = 2**22
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def extension(path: Path) -> str:
    """Return ".csv" for both ``a.CSV`` and ``a.csv.gz``."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_file(path: Path, mode: str = "rb", **settings: Any) -> IO[Any]:
    """Open `path`, through gzip if its name says so."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, **settings)


def check_size(path: Path, rows: str | None = None) -> None:
    """Refuse a file that unpacks past the limit, or has more lines than the limit on `rows`."""
    check_limit("unpacked bytes", path.stat().st_size, str(path))
    size = lines = 0
    try:
        with open_file(path) as file:
            while chunk := file.read(_CHUNK_BYTES):
                size += len(chunk)
                check_limit("unpacked bytes", size, str(path), partial=True)
                if rows:
                    lines += chunk.count(b"\n")
                    check_limit(rows, lines - 1, str(path), partial=True)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{path} is truncated, or is not a gzip file: {error}") from None


def read_text(path: Path, encoding: str) -> str:
    """Return a text file without byte-order marks, with plain line ends and composed accents."""
    advice = f"is not {encoding} text; name its encoding with --encoding, such as cp1252 or utf-16"
    try:
        with open_file(path, "rt", encoding=encoding, errors="surrogateescape") as file:
            text = file.read()
    except UnicodeError:
        raise ValueError(f"{path} {advice}") from None
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is not a known text encoding") from None
    if ("\0" in text or not text.isascii()) and (found := _NOT_TEXT.search(text)):
        line = text.count("\n", 0, found.start()) + 1
        raise ValueError(f"{path}, line {line}, {advice}")
    return unicodedata.normalize("NFC", text.replace("\ufeff", ""))


def lines_of(text: str) -> Iterator[str]:
    """Yield the lines of `text` one at a time, each with its end."""
    return (found[0] for found in re.finditer(".+\n?|\n", text))
