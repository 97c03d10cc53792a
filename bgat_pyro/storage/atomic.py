"""Writing results so that a failure, or an interruption, leaves the earlier ones whole."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_STAGING, _CLAIM = ".bgat-partial-", ".bgat-lock"
# A run locks its staging folder straight after making it, so an unlocked one this old is dead.
_SECONDS_TO_LOCK = 60


@contextmanager
def staged_files(folder: Path, names: Collection[str]) -> Iterator[Path]:
    """Yield an empty folder to write in, whose files then replace `names` in `folder`.

    Either all of `names` are replaced (or removed, if not written) or none is. Other files in
    `folder` are never touched, and permissions are kept. An error names the file's final place.
    """
    _refuse_folders(folder, names)
    with _naming_the_target(folder, names), _staging(folder) as (new, old):
        yield new
        for path in new.iterdir():
            with path.open("r+b") as file:
                os.fsync(file.fileno())  # A full disk may only show itself here.
        _keep_permissions(folder, new, names)
        _swap(folder, new, old, names)


def _refuse_folders(folder: Path, names: Collection[str]) -> None:
    for name in names:
        if (folder / name).is_dir():
            raise IsADirectoryError(f"{folder / name} is a folder, so it cannot be replaced")


@contextmanager
def _naming_the_target(folder: Path, names: Collection[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        path = Path(os.fsdecode(error.filename or _STAGING))
        if error.errno is None or not any(part.startswith(_STAGING) for part in path.parts):
            raise
        name = next(iter(names)) if len(names) == 1 else path.name if path.name in names else ""
        raise OSError(error.errno, error.strerror, str(folder / name)) from None


@contextmanager
def _staging(folder: Path) -> Iterator[tuple[Path, Path]]:
    """Yield folders for the new and the old files, under a lock that dies with this process."""
    _clear_stale(folder)
    staging = Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))
    lock = FileLock(staging / "lock", timeout=_SECONDS_TO_LOCK)
    try:
        with suppress(OSError, NotImplementedError):  # Without locks, nothing is cleared either.
            lock.acquire()
        for name in ("old", "new"):
            (staging / name).mkdir()
        yield staging / "new", staging / "old"
    finally:
        lock.release()
        shutil.rmtree(staging, ignore_errors=True)


def _clear_stale(folder: Path) -> None:
    """Remove what killed runs left. One that died among its renames has them finished."""
    for staging in folder.glob(_STAGING + "*"):
        with suppress(OSError, NotImplementedError):  # A live run's lock raises a TimeoutError.
            if _may_be_stale(staging):
                with FileLock(staging / "lock", timeout=0):
                    if any(staging.glob("old/*")):
                        for path in list(staging.glob("new/*")):
                            path.replace(folder / path.name)
                shutil.rmtree(staging)


def _may_be_stale(staging: Path) -> bool:
    status = staging.lstat()
    if staging.is_symlink() or hasattr(os, "getuid") and status.st_uid != os.getuid():
        return False
    return (staging / "new").is_dir() or time.time() - status.st_mtime > _SECONDS_TO_LOCK


def _keep_permissions(folder: Path, new: Path, names: Collection[str]) -> None:
    """Give each file the permissions of the one it replaces, or else of the most private one."""
    earlier = {name: folder / name for name in names if (folder / name).exists()}
    if not earlier:
        return
    strictest = min(earlier.values(), key=lambda path: (path.stat().st_mode & 0o077).bit_count())
    for path in new.iterdir():
        model = earlier.get(path.name, strictest)
        shutil.copystat(model, path)  # Unlike copymode, this brings an access control list too.
        os.utime(path)
        if (status := model.stat()).st_gid != path.stat().st_gid:
            try:
                os.chown(path, -1, status.st_gid)
            except OSError:  # The rights of that group must not pass to ours.
                path.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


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
def claimed(folder: Path, names: Collection[str], overwrite: bool) -> Iterator[None]:
    """Keep `folder` for one run. Refuse one that is in use, unwritable, or holds files to keep."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file; --out names a folder")
    _refuse_folders(folder, names)
    with _made(folder):
        with _naming_the_target(folder, ()), _staging(folder):
            lock = FileLock(folder / _CLAIM, timeout=0)
        try:
            with suppress(NotImplementedError):
                lock.acquire()
        except Timeout:
            raise FileExistsError(f"another run is writing to {folder}; choose another") from None
        try:
            others = (not path.name.startswith((_STAGING, _CLAIM)) for path in folder.iterdir())
            if not overwrite and any(others):
                raise FileExistsError(
                    f"{folder} holds files; choose another folder, or add --overwrite"
                )
            yield
        finally:
            with suppress(OSError):  # Windows removes it on release, and not before.
                (folder / _CLAIM).unlink()
            lock.release()


@contextmanager
def _made(folder: Path) -> Iterator[None]:
    """Make `folder` and its parents, and remove again those that are left empty."""
    absent = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        with suppress(OSError):
            for path in absent:
                path.rmdir()
