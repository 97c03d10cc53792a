"""Running the command that was asked for, and turning its errors into one message."""

import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from bgat_pyro.cli.parser import parse
from bgat_pyro.cli.printing import complain

# The module that holds the function of each command's name.
_HOMES = {
    "fit": "cli.commands",
    "predict": "cli.commands",
    "reconstruct": "cli.commands",
    "demo": "benchmark.commands",
    "reproduce": "benchmark.commands",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parsed = parse(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            _run(parsed)
    except KeyboardInterrupt:
        complain("bgat-pyro: interrupted; earlier results are unchanged")
        return 130
    except (ValueError, OSError, MemoryError) as error:
        cause = str(error) or "out of memory"
        if isinstance(error, OSError) and error.strerror:
            cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        complain(f"bgat-pyro: error: {cause}")
        return 1
    return 0


def _run(parsed: Namespace) -> None:
    from bgat_pyro.models.kernels import compiling_ahead

    with compiling_ahead() as first_run:
        if first_run:
            complain("Compiling for this machine, which makes a first run slower.")
        getattr(import_module(f"bgat_pyro.{_HOMES[parsed.command]}"), parsed.command)(parsed)
