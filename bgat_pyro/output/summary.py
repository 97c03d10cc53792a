"""A fit's results as the command line prints them."""

import textwrap
from typing import Any

import pandas as pd

from bgat_pyro.output.results import Results
from bgat_pyro.output.verdict import Verdict, verdict
from bgat_pyro.text import visible

_WIDTH = 100
_MOST_ROWS = 20


def summary(results: Results) -> str:
    """Return the tables, and last, where it stays on the screen, the verdict."""
    parts = [_classes(results.classes)]
    if results.validation is not None:
        parts.append(f"On your own labels, held out:\n{table_text(results.validation.summary)}")
    if results.weights:
        listed = "; ".join(f"{words} {weight:.0%}" for words, weight in results.weights.items())
        parts.append(_wrapped(f"The labels rest on: {listed}."))
    return closed(parts, verdict(results))


def closed(parts: list[str], judged: Verdict) -> str:
    """Return `parts`, and then the verdict in its frame."""
    facts = "\n".join(_wrapped(fact) for fact in judged.facts)
    rule = ("!" if judged.grade in ("bad", "unknown") else "-") * _WIDTH
    lines = [f"{judged.banner.upper()}. {judged.headline}", *(f"- {c}" for c in judged.cautions)]
    return "\n\n".join([*parts, facts, "\n".join([rule, *map(_wrapped, lines), rule])])


def _classes(classes: pd.DataFrame) -> str:
    shown = classes.drop(columns=["roc_auc", "average_precision"], errors="ignore")
    heading = "Classes, with each one's share of all nodes"
    if classes["predicted"].any():
        heading += " and its 90% interval"
    else:
        shown = shown.drop(columns=["predicted", "low", "high"])
    heading += "; precision and recall are held out" * ("recall" in shown)
    return f"{heading}:\n{table_text(shown, file='classes.csv')}"


def table_text(frame: pd.DataFrame, number: Any = "{:.1%}".format, file: str = "") -> str:
    """Return a table's first rows as text, and name the `file` that holds the rest."""
    named = frame.head(_MOST_ROWS).rename(index=visible).rename_axis([None] * frame.index.nlevels)
    more = len(frame) - _MOST_ROWS
    text = named.to_string(float_format=number, na_rep="-")
    return text + f"\nand {more:,} more in {file}" * (more > 0)


def _wrapped(text: str) -> str:
    return textwrap.fill(visible(text), _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
