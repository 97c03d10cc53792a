"""A fit's results as the command line prints them."""

import textwrap

import pandas as pd

from bgat_pyro.output.results import Results
from bgat_pyro.output.verdict import verdict

LEAST_WEIGHT = 0.005
"""An expert with less weight, which would print as 0%, is left to ``experts.csv``."""

_WIDTH = 100
_MOST_CLASSES = 20


def summary(results: Results) -> str:
    """Return the tables, and last, where it stays on the screen, the verdict."""
    parts = [_classes(results.classes)]
    if results.validation is not None:
        parts.append(f"On your own labels, held out:\n{_table(results.validation.summary)}")
    if results.experts is not None:
        weights = results.experts["weight"][lambda weight: weight >= LEAST_WEIGHT]
        listed = "; ".join(f"{name} {weight:.0%}" for name, weight in weights.items())
        parts.append(_wrapped(f"Experts' weights: {listed or 'none'}."))
    judged = verdict(results)
    parts.append("\n".join(_wrapped(fact) for fact in judged.facts))
    rule = ("!" if judged.grade in ("bad", "unknown") else "-") * _WIDTH
    lines = [f"{judged.banner.upper()}. {judged.headline}", *(f"- {c}" for c in judged.cautions)]
    return "\n\n".join([*parts, "\n".join([rule, *map(_wrapped, lines), rule])])


def _classes(classes: pd.DataFrame) -> str:
    shown = classes.drop(columns=["roc_auc", "average_precision"], errors="ignore")
    heading = "Classes, with each one's share of all nodes"
    if classes["predicted"].any():
        heading += " and its 90% interval"
    else:
        shown = shown.drop(columns=["predicted", "low", "high"])
    heading += "; precision and recall are held out" * ("recall" in shown)
    text = f"{heading}:\n{_table(shown.head(_MOST_CLASSES))}"
    more = len(classes) - _MOST_CLASSES
    return text + f"\nand {more:,} more in classes.csv" * (more > 0)


def _table(frame: pd.DataFrame) -> str:
    return frame.rename_axis(None).to_string(float_format="{:.1%}".format, na_rep="-")


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ", break_on_hyphens=False)
