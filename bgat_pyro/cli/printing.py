"""Printing to a terminal."""

import re
import sys


def say(text: str, error: bool = False) -> None:
    """Print text that may quote a user's file, showing its control characters as escapes."""
    stream = sys.stderr if error else sys.stdout
    text = re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
