"""Printing to a terminal."""

import sys
from typing import TextIO

from bgat_pyro.text import visible


def say(text: str) -> None:
    """Print lines that may quote a user's file. A name in them must hold no line break."""
    _print("\n".join(map(visible, text.split("\n"))), sys.stdout)


def complain(message: str) -> None:
    """Print a warning or an error, as one line."""
    _print(visible(message), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
