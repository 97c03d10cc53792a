"""Opening what was saved."""

import os
from typing import Any

from bgat_pyro.bgat import BGAT
from bgat_pyro.fit import Fit
from bgat_pyro.storage.archive import read


def load(
    path: str | os.PathLike[str], prior: Any = None, classifier: Any = None, *, experts: Any = None
) -> Fit:
    """Open a fit that `Fit.save` or the command line wrote. No code in the file is run.

    Parameters
    ----------
    prior, classifier, experts
        Your own prior (or a list of them), classifier or experts, if the fit used any. The stored
        results open without them.

    Raises
    ------
    ValueError
        If the file is truncated or damaged, is not a saved fit, or is from a newer version.
    """
    fit, earlier = read(path, {"prior": prior, "classifier": classifier, "experts": experts})
    return Fit(BGAT(**vars(fit.model)), fit.graph, fit.seed, fit.state, earlier)
