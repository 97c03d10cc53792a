"""The answers and notes that a person has typed, in this round and in every earlier one."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import pandas as pd

from bgat_pyro.cli.sheets import meanings, read_sheet
from bgat_pyro.graph import Graph, positions
from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.output.files import QUESTIONS
from bgat_pyro.output.questions import ANSWER
from bgat_pyro.readers.options import count, some


def with_answers(
    graph: Graph, arguments: Namespace, start: Graph | None
) -> tuple[Graph, pd.DataFrame]:
    """Return the graph with all rounds' answers as labels, and all that was typed, by id."""
    saved = {} if start is None else start.answers
    earlier = {cell_text(node): tuple(map(cell_text, pair)) for node, pair in saved.items()}
    given, replaced = arguments.answers, arguments.out / QUESTIONS
    typed = pd.DataFrame(
        {ANSWER: {node: name or "?" for node, (name, _) in earlier.items()}}, dtype=object
    )
    if start is not None:
        beside = arguments.start.with_name(QUESTIONS)
        if (
            arguments.start.name == "fit.bgat"
            and beside.is_file()
            and not (given and given.samefile(beside))
        ):
            typed = _merged(typed, read_sheet(beside, graph))
        before, now = start.roles.get("label"), graph.roles.get("label")
        if typed[ANSWER].any() and not given and before and now and before != now:
            raise ValueError(
                f"the earlier fit holds answers for the column {before!r}; pass them as --answers "
                "if they still apply, or else fit without --start"
            )
    if given:
        if not (sheet := read_sheet(given, graph, arguments.answers_encoding))[ANSWER].any():
            raise ValueError(
                f"{given} has nothing in its column {ANSWER!r}; write the classes there"
            )
        typed = _merged(typed, sheet)
    if replaced.is_file() and not (given and given.samefile(replaced)):
        sheet = read_sheet(replaced, graph)
        unused = sheet.drop(typed.index[typed[ANSWER] != ""], errors="ignore")
        if any(name not in (None, label) for _, _, name, label in _answers(unused, graph)):
            raise ValueError(
                f"{replaced} holds answers that this run would lose; pass it as --answers, "
                "or delete it"
            )
        typed = _merged(sheet, typed)
    return _answered(graph, typed, earlier), typed[typed.ne("").any(axis=1)]


def _merged(older: pd.DataFrame, newer: pd.DataFrame) -> pd.DataFrame:
    """Keep each node's last answer, and every note that a later one does not repeat."""

    def joined(cells: pd.Series) -> str:
        texts = [text for text in cells if text]
        kept = (a for at, a in enumerate(texts) if not any(a in b for b in texts[at + 1 :]))
        return "; ".join(texts[-1:] if cells.name == ANSWER else kept)

    return pd.concat([older, newer]).fillna("").groupby(level=0, sort=False).agg(joined)


def _answers(typed: pd.DataFrame, graph: Graph) -> Iterator[tuple[str, Any, Any, Any]]:
    """Yield each answered node that the graph has: as text, as its id, its answer and its label."""
    answers, labels = typed[ANSWER][typed[ANSWER] != ""], [*graph.classes, None]
    rows = positions(graph.ids, answers.index.tolist())
    for text, row, name in zip(answers.index, rows, meanings(answers, graph), strict=True):
        if row >= 0:
            yield text, graph.ids[row], name, labels[graph.labels[row]]


def _answered(graph: Graph, typed: pd.DataFrame, earlier: dict[str, tuple[str, ...]]) -> Graph:
    """Apply the answers, and blank in `typed` the `earlier` ones that the node table overrules."""
    answers, outdated = {}, []
    for text, node, name, label in _answers(typed, graph):
        was, replaced = earlier.get(text, (None, None))
        if was == cell_text(name) and cell_text(label) not in ("", was, replaced):
            outdated.append(text)
        elif name is not None or label is None or was == "":  # "?" alone removes no label.
            answers[node] = name
    typed.loc[outdated, ANSWER] = ""
    answered = graph.with_labels(answers)
    pairs = answered.answers.items()
    for words, noun, found in (
        ("Took", "answer", [node for node, (now, _) in pairs if now is not None]),
        ("They replace", "label", [node for node, (now, old) in pairs if old not in (None, now)]),
        ("They add", "class", [name for name in answered.classes if name not in graph.classes]),
        ("The node table has been changed since, and overrules", "answer", outdated),
    ):
        answered.account += f"\n{words} {count(len(found), noun)}: {some(found)}." * bool(found)
    return answered
