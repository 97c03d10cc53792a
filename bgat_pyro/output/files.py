"""The files that the commands write, and the folder that they write them in."""

import itertools
import re
import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from bgat_pyro.output.tables import write_csv
from bgat_pyro.storage.atomic import claimed, staged_files

ACCOUNT, QUESTIONS = "account.txt", "label_next.csv"
PREDICTION_FILES = ("predictions.csv", "ranking.csv", ACCOUNT)
_SHARED = ("report.html", "doubted_edges.csv", "missing_edges.csv")
FILES = (
    *PREDICTION_FILES,
    *_SHARED,
    "doubted_labels.csv",
    QUESTIONS,
    "changed_labels.csv",
    "classes.csv",
    "experts.csv",
    "cross_validation.csv",
    "graph.gexf",
    "fit.bgat",
)
TIE_FILES = (
    ACCOUNT,
    *_SHARED,
    "statistics.csv",
    "rates.csv",
    "cleaned_edges.csv",
    "cleaned.gexf",
    "reconstruction.bgat",
)
_CHECKSUMS = "\nChecksums, by which --overwrite knows a table that you have edited:\n"


@contextmanager
def reserved(folder: Path, names: Collection[str], overwrite: bool) -> Iterator[None]:
    """Keep `folder` for one run that writes `names`, unless another command's results are there."""
    with claimed(folder, names, overwrite):
        for name in ("fit.bgat", "reconstruction.bgat", "predictions.csv"):
            if name not in names and (folder / name).exists():
                raise FileExistsError(
                    f"{folder} holds another command's results ({name}); choose another --out"
                )
        yield


@contextmanager
def writing(
    folder: Path,
    names: Collection[str],
    tables: Mapping[str, pd.DataFrame],
    account: str,
    taken: str | None = None,
) -> Iterator[Path]:
    """Write `tables` and `account`, and yield the place for the rest of `names`.

    A table that the user has edited is kept under another name, unless its checksum is `taken`:
    that of the file whose answers and notes this run carries on.
    """
    with staged_files(folder, names) as staging:
        for name, frame in tables.items():
            write_csv(frame, staging / f"{name}.csv")
        yield staging
        sums = (f"  {path.name} {checksum(path)}\n" for path in sorted(staging.glob("*.csv")))
        (staging / ACCOUNT).write_text(
            f"{account}\n{_CHECKSUMS}{''.join(sums)}", "utf-8", "backslashreplace"
        )
        _keep_edited(folder, taken)


def checksum(path: Path) -> str:
    """Return a short text that changes when the file does."""
    return f"{zlib.crc32(path.read_bytes()):08x}"


def _keep_edited(folder: Path, taken: str | None) -> None:
    if not (folder / ACCOUNT).is_file():
        return
    _, _, listed = (folder / ACCOUNT).read_text("utf-8", "replace").partition(_CHECKSUMS)
    for name, written in re.findall(r"(\w+)\.csv (\w+)", listed):
        if (path := folder / f"{name}.csv").is_file() and checksum(path) not in (written, taken):
            copies = (folder / f"{name}.edited-{number}.csv" for number in itertools.count(1))
            shutil.copy2(path, next(copy for copy in copies if not copy.exists()))
