"""Writing results so that a failure, or an interruption, leaves the earlier ones whole."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_STAGING = ".bgat-partial-"


@contextmanager
def staged_files(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield an empty folder to write in, whose files then replace `names` in `folder`.

    Either all of `names` are replaced (or removed, if not written) or none is. Other files in
    `folder` are never touched.
    """
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(f"{folder / name} is a folder, so it cannot be replaced")
    staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
    new, old = staging / "new", staging / "old"
    try:
        new.mkdir()
        old.mkdir()
        yield new
        for path in new.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())  # A full disk may only show itself here.
        _swap(folder, new, old, names)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _swap(folder: Path, new: Path, old: Path, names: Collection[str]) -> None:
    written = [name for name in names if (new / name).exists()]
    if len(names) == len(written) == 1:
        (new / written[0]).replace(folder / written[0])
        return
    try:
        for name in names:
            with suppress(FileNotFoundError):
                (folder / name).replace(old / name)
        for name in written:
            (new / name).replace(folder / name)
    except BaseException:
        for name in written:
            if not (new / name).exists():
                (folder / name).unlink()
        for path in old.iterdir():
            path.replace(folder / path.name)
        raise


@contextmanager
def output_folder(folder: Path, names: Collection[str], overwrite: bool) -> Iterator[Path]:
    """Like `staged_files`, for a folder that is new, empty, or to be overwritten."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; --out names a folder")
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if not overwrite and any(not path.name.startswith(_STAGING) for path in folder.iterdir()):
        raise FileExistsError(f"{folder} holds files; choose another folder, or add --overwrite")
    try:
        with staged_files(folder, names) as staging:
            yield staging
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise
