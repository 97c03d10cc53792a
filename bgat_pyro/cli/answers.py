"""Taking back ``label_next.csv``, once a person has filled in its answers."""

from pathlib import Path
from typing import Any

import pandas as pd

from bgat_pyro.cli.inputs import by_text
from bgat_pyro.graph import Graph, rows_of
from bgat_pyro.output.questions import ANSWER, EXACT_ID, EXACT_MARK
from bgat_pyro.output.tables import unguarded
from bgat_pyro.readers.columns import as_text, find_column, matches
from bgat_pyro.readers.files import extension, read_text
from bgat_pyro.readers.labels import class_key, clean_labels
from bgat_pyro.readers.nodes import merge_repeats, read_ids
from bgat_pyro.readers.options import Account, Options, Table, count, some
from bgat_pyro.readers.tables import read_table


def with_answers(graph: Graph, path: Path, encoding: str) -> tuple[Graph, dict[Any, Any]]:
    """Return the graph with the answers in `path` as labels, and those answers by id."""
    account = Account()
    answers = _read(graph, path, encoding, account)
    if not answers:
        raise ValueError(f"{path} has nothing in its column {ANSWER!r}; write the classes there")
    answered, rows = graph.with_labels(answers), rows_of(graph.ids, list(answers))
    replaced = [
        node
        for node, code in zip(answers, graph.labels[rows], strict=True)
        if code >= 0 and graph.classes[code] != answers[node]
    ]
    if replaced:
        account.notes.append(f"They replace {count(len(replaced), 'label')}: {some(replaced)}.")
    if new := [name for name in answered.classes if name not in graph.classes]:
        account.warnings.append(f"The answers add {count(len(new), 'class')}: {some(new)}.")
    total = count(int((answered.labels >= 0).sum()), "label")
    lines = [f"Took {count(len(answers), 'answer')} from {path.name}, which makes {total}."]
    lines += [f"  {note}" for note in account.notes]
    lines += [f"Warning: {warning}" for warning in account.warnings]
    answered.account = "\n".join([graph.account, *lines])
    return answered, answers


def keep_unused_answers(graph: Graph, path: Path) -> None:
    """Refuse to overwrite a file that holds the only copy of some answers."""
    if not path.is_file():
        return
    table = _open(path, "utf-8", Account())
    if not matches(table.frame.columns.tolist(), ANSWER):
        return
    ids, _ = _answered_rows(table, Account())
    labelled = by_text(graph.ids[graph.labels >= 0])
    if any(text not in labelled for text in ids):
        raise ValueError(
            f"{path} holds answers that this run would lose; pass it as --answers, or delete it"
        )


def _read(graph: Graph, path: Path, encoding: str, account: Account) -> dict[Any, Any]:
    ids, classes = _answered_rows(_open(path, encoding, account), account)
    known, answers = by_text(graph.ids), {}
    for (row, text), name in zip(ids.items(), classes, strict=True):
        if text not in known:
            raise ValueError(f"{path}, row {row}: the graph has no node {text!r}")
        answers[known[text]] = class_called(name, graph.classes)
    return answers


def _open(path: Path, encoding: str, account: Account) -> Table:
    _check_encoding(path, encoding)
    options = Options(id="id", encoding=encoding, node_header=True)
    return read_table(path, "node", ANSWER, options, account).table


def _answered_rows(table: Table, account: Account) -> tuple[pd.Series, pd.Series]:
    """Return the ids and the answers of the rows that have one, as text."""
    # With no list of its own, the reader would take a class called "NA" for a blank.
    answers = clean_labels(_cells(table, ANSWER), ["?"], account)
    ids = _cells(table, "id")
    if matches(table.frame.columns.tolist(), EXACT_ID):
        exact = _cells(table, EXACT_ID).str.removeprefix(EXACT_MARK)
        ids = ids.where(exact == "", exact)
    table.frame = answers[answers != ""].to_frame()
    ids = read_ids(ids[answers != ""], table.name, table.frame[answers.name].to_numpy() != "")
    return merge_repeats(table, ids, account), table.frame[answers.name]


def _cells(table: Table, name: str) -> pd.Series:
    cells = as_text(table.frame[find_column(table, name, "--answers")])
    return pd.Series([unguarded(cell) for cell in cells], cells.index, object, cells.name)


def _check_encoding(path: Path, encoding: str) -> None:
    if extension(path) in (".csv", ".tsv", ".txt"):
        try:
            read_text(path, encoding)
        except ValueError:
            raise ValueError(
                f"{path} is not {encoding} text; save it as xlsx or CSV UTF-8, or name its "
                "encoding with --answers-encoding, such as cp1252 or utf-16"
            ) from None


def class_called(text: str, classes: pd.Index) -> Any:
    """Return the class that a person means by `text`, which is a new one if none is like it."""
    known = by_text(classes)
    # A spreadsheet drops the zeros before a number.
    for plain in (str, class_key, lambda name: name.lstrip("0")):
        if len(alike := [name for name in known if plain(name) == plain(text)]) == 1:
            return known[alike[0]]
    return int(text) if classes.dtype.kind in "iu" and text.isdecimal() else text
