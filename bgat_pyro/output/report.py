"""``report.html``: one page that works offline."""

from pathlib import Path

import jinja2
import numpy as np

from bgat_pyro import __version__
from bgat_pyro.output import page_data
from bgat_pyro.output.drawing import colours
from bgat_pyro.output.results import Results
from bgat_pyro.output.summary import LEAST_WEIGHT
from bgat_pyro.output.verdict import POOR_RECALL, verdict
from bgat_pyro.readers.options import count


def write_report(results: Results, path: Path) -> None:
    """Write the page."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("bgat_pyro.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    pages.filters |= {"percent": _percent, "whole": "{:,}".format}
    fit, graph, experts = results.fit, results.fit.graph, results.experts
    sizes = (
        count(graph.num_nodes, "node"),
        count(graph.num_edges, "edge"),
        count(graph.num_features, "feature"),
        f"{count(int((graph.labels >= 0).sum()), 'label')} in {count(graph.num_classes, 'class')}",
    )
    page = pages.get_template("report.html").stream(
        results=results,
        graph=graph,
        sizes=" · ".join(sizes),
        verdict=verdict(results),
        classes=zip(results.classes.itertuples(), colours(graph.num_classes), strict=True),
        poor_recall=POOR_RECALL,
        weights={} if experts is None else dict(experts["weight"][lambda w: w >= LEAST_WEIGHT]),
        warnings=[line for line in results.account.splitlines() if line.startswith("Warning: ")],
        limits=page_data,
        model=f"{fit.model!r}\nseed {fit.seed}",
        version=__version__,
        data=page_data.page_data(results),
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(page)


def _percent(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.0%}"
