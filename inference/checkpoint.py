"""Where a fit leaves its progress. `storage.checkpoint` keeps it in a folder."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


class Checkpoint:
    """Named results of a fit's stages. This one keeps nothing."""

    def read(self, name: str) -> Any:
        """Return what was written under `name`, or None."""

    def write(self, name: str, value: Callable[[], Any]) -> None:
        """Replace what is under `name` by ``value()``, all at once."""

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """Return what is under `name`, computing and writing it first if need be."""
        if (value := self.read(name)) is None:
            value = compute()
            self.write(name, lambda: value)
        return value
