"""Rows of cells from delimited text, and the separator that gives them."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from bgat_pyro.limits import LIMITS, check_limit
from bgat_pyro.readers.files import lines_of
from bgat_pyro.readers.numbers import NUMBER

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet would show it, and its cells."""

# A mark followed at once by a word may be a hashtag, and so a node.
COMMENT = re.compile(r" *[#%]([ #%]|$)")
SAMPLE_ROWS = 200
# A title and notes above the header are not longer than this.
TITLE_ROWS = 20

_SEPARATORS = "\t;,| "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NETWORKX_EDGE = re.compile(r"(\S*[^\s,;|]) (\S*[^\s,;|]) (\{.*\})\s*")


def split_lines(text: str, separator: str, name: str) -> Iterator[Row]:
    """Yield each row that is not empty. A comment is one cell, whatever it holds."""
    lines = lines_of(text)
    for number, line in enumerate(lines, 1):
        if COMMENT.match(line):
            cells = [line]
        elif separator == " " and (edge := _NETWORKX_EDGE.fullmatch(line)):
            cells = list(edge.groups())
        elif '"' in line:
            cells = _split_quoted(line, lines, separator, f"{name}, row {number}")
        else:
            cells = line.split(None if separator == " " else separator)
        cells = list(map(str.strip, cells))
        if any(cells):
            yield number, cells


def _split_quoted(line: str, lines: Iterator[str], separator: str, place: str) -> list[str]:
    """Split a row whose cells may run on over later `lines`, and past the csv module's limit."""
    if separator == " ":
        line = line.replace("\t", " ").lstrip()
    gap = r" +(?=\S)" if separator == " " else re.escape(separator)
    cell = re.compile(rf'(?: *"((?:[^"]++|"")*+)("?))?([^{re.escape(separator)}]*)({gap})?')
    cells, at, more, ran_on = [], 0, True, False
    while more and (found := cell.match(line, at)):
        quoted, closed, rest, after = found.groups()
        if quoted is not None and not closed:
            later = []
            for each in lines:
                later.append(each)
                if '"' in each.replace('""', ""):
                    break
            line, ran_on = line + "".join(later), bool(later)
            if later:
                continue
        # Text after the closing quote shows that a stray quote has swallowed the lines between.
        if quoted is not None and (not closed or ran_on and rest.strip()):
            raise ValueError(f"{place}: a quoted cell is not closed properly")
        cells.append((quoted or "").replace('""', '"') + rest)
        at, more, ran_on = found.end(), bool(after), False
    return cells


def check_width(text: str, name: str) -> None:
    """Refuse a line with more cells than the limit on features, before it is split."""
    for start in range(0, len(text), LIMITS["features"] + 1):
        first, last = text.rfind("\n", 0, start) + 1, text.find("\n", start)
        widest = max(text.count(each, first, None if last < 0 else last) for each in _SEPARATORS)
        if widest - 1 > LIMITS["features"]:
            line = text.count("\n", 0, first) + 1
            check_limit("features", widest - 1, f"{name}, line {line},")


def named_separator(separator: str | None) -> str | None:
    """Return the character that the user means, if they named one."""
    separator = separator and _SEPARATOR_NAMES.get(separator, separator)
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"--separator must be one character, tab or space, not {separator!r}")
    return separator


def find_separator(text: str, role: str, is_header: Callable[[list[str]], bool]) -> str:
    """Return the separator that gives the most regular rows."""
    lines, sample = lines_of(text), []
    for line in lines:
        sample.append(line)
        if line.strip() and not COMMENT.match(line):
            break
    sample += islice(lines, SAMPLE_ROWS)
    if not sample:
        return ","
    if _NETWORKX_EDGE.fullmatch(sample[-1]):
        return " "
    separator = max(_SEPARATORS, key=lambda each: _regularity(sample, each, is_header))
    if separator == "\t" and role == "edge":  # KONECT mixes tabs and spaces between its numbers.
        spaced = _sample_rows(sample, " ")
        numeric = all(NUMBER.fullmatch(cell) for cells in spaced for cell in cells)
        if numeric and len({len(cells) for cells in spaced}) == 1 and "\t\t" not in text:
            return " " if spaced != _sample_rows(sample, "\t") else separator
    return separator


def _sample_rows(sample: list[str], separator: str) -> list[list[str]]:
    rows = []
    with suppress(ValueError):  # The sample may end inside a quoted cell; a fault is named later.
        for _, cells in split_lines("".join(sample), separator, ""):
            if not COMMENT.match(cells[0]):
                rows.append(cells)
    return rows


def _regularity(
    sample: list[str], separator: str, is_header: Callable[[list[str]], bool]
) -> tuple[bool, bool, float]:
    rows = _sample_rows(sample, separator)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    share = max(widths.values(), default=0) / max(len(rows), 1)
    named = any(len(cells) > 1 and is_header(cells) for cells in rows[: TITLE_ROWS // 2])
    if separator == " ":  # Names and titles hold spaces too, so it needs more evidence.
        return named and share == 1, False, share
    return named, 2 * share >= 1, share
