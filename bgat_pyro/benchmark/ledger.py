"""Running many fits so that an interrupted benchmark loses only those in progress."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed
from tqdm import tqdm

Case = dict[str, Any]


def run_cases(
    measure: Callable[..., dict[str, float]],
    cases: Iterable[Case],
    folder: Path,
    progress: bool = False,
) -> pd.DataFrame:
    """Return a row for each case: its arguments, and the figures of ``measure(**case)``.

    Each result is kept in a file of its own in `folder` and is never computed twice, so delete
    the folder after changing a method. The cases are joblib tasks.
    """
    folder.mkdir(parents=True, exist_ok=True)
    files = {folder / ("_".join(map(str, case.values())) + ".json"): case for case in cases}
    todo = [path for path in files if not path.exists()]
    results = Parallel(return_as="generator")(delayed(measure)(**files[path]) for path in todo)
    for path, figures in zip(tqdm(todo, leave=False, disable=not progress), results, strict=True):
        path.with_suffix(".partial").write_text(json.dumps(figures, default=float))
        path.with_suffix(".partial").replace(path)
    return pd.DataFrame(case | json.loads(path.read_text()) for path, case in files.items())


def markdown(table: pd.DataFrame, corner: str = "") -> str:
    """Return a table of text as Markdown."""
    head = [corner, *table.columns]
    rows = [head, ["---"] * len(head), *table.fillna("").itertuples()]
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows)
