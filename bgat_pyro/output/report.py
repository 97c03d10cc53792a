"""``report.html``: one page that works offline."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from bgat_pyro import __version__
from bgat_pyro.graph import Graph
from bgat_pyro.output import page_data
from bgat_pyro.output.wording import number
from bgat_pyro.readers.options import count
from bgat_pyro.text import visible


def write_page(kind: str, graph: Graph, path: Path, **values: Any) -> None:
    """Fill in the template of this `kind` of report."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("bgat_pyro.output"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else visible(value),
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    pages.filters |= {
        "percent": lambda value: "–" if np.isnan(value) else f"{value:.0%}",
        "counted": count,
        "number": number,
        "whole": "{:,.0f}".format,
        "numbered": lambda names: list(enumerate(names)),
    }
    page = pages.get_template(f"{kind}.html").stream(
        kind=kind, graph=graph, limits=page_data, version=__version__, **values
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(page)
