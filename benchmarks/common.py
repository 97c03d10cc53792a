"""What the benchmark scripts share: seeds, resumable cases, and a command line of parts."""

import argparse
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from bgat_pyro.benchmark.ledger import markdown, run_cases
from bgat_pyro.benchmark.reproduce import FIRST_SEED

RESULTS = Path("results")
"""Finished cases are kept here and never rerun: delete it after changing a method."""


def seeds(count: int) -> range:
    """Return seeds that tuning has not used."""
    return range(FIRST_SEED, FIRST_SEED + count)


def over(measure: Callable[..., dict[str, float]], **grid: Sequence[Any]) -> pd.DataFrame:
    """Run `measure` on every combination of the arguments in `grid`."""
    cases = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return run_cases(measure, cases, RESULTS / measure.__name__)


def means(runs: pd.DataFrame, values: Any, rows: Any, columns: Any = None) -> pd.DataFrame:
    """Average over seeds, keeping the order of the cases."""
    return runs.pivot_table(values, rows, columns, sort=False)


def show(table: pd.DataFrame, digits: int = 1) -> None:
    """Print a table as Markdown."""

    def name(parts: Any) -> str:
        return ", ".join(map(str, parts)) if isinstance(parts, tuple) else str(parts)

    text = table.map(lambda x: f"{x:.{digits}f}" if isinstance(x, float) else x, "ignore")
    text.index, text.columns = ([name(parts) for parts in axis] for axis in table.axes)
    print(markdown(text), end="\n\n", flush=True)


def main(*parts: Callable[[], None]) -> None:
    """Run the parts named on the command line, or all of them."""
    known = {part.__name__: part for part in parts}
    listing = "\n".join(f"{name}: {part.__doc__}" for name, part in known.items())
    parser = argparse.ArgumentParser(epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--jobs", type=int, default=1, help="worker processes")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(known):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(known)}")
    with joblib.parallel_config(n_jobs=options.jobs):
        for name in options.parts or known:
            print(f"## {name}: {known[name].__doc__}\n", flush=True)
            known[name]()
