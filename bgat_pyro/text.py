"""Users' text, made fit to show."""

import re
from typing import Any

# Control characters, line separators, changes of writing direction, and what UTF-8 cannot hold.
_UNSEEN = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(value: Any) -> str:
    r"""Return a name as one line, with what would move the cursor spelt as Python would.

    Examples
    --------
    >>> print(visible("red\nCHECKS PASSED"))
    red\nCHECKS PASSED
    """
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], str(value))
