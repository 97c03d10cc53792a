"""Rows of text cells, from delimited text or from a worksheet."""

import csv
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from zipfile import BadZipFile

from bgat_pyro.limits import LIMITS, check_limit, check_zip
from bgat_pyro.readers.columns import cell_text
from bgat_pyro.readers.options import Account, some

Row = tuple[int, list[str]]
"""A row's number, as a spreadsheet would show it, and its cells."""

# A mark followed at once by a word may be a hashtag, and so a node.
COMMENT = re.compile(r" *[#%]([ #%]|$)")
SAMPLE_ROWS = 200

_SEPARATORS = "\t;,| "
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_NETWORKX_EDGE = re.compile(r"(\S+) (\S+) (\{.*\})\s*")


def split_lines(lines: Iterable[str], separator: str, name: str) -> Iterator[Row]:
    """Yield each row that is not empty. A comment is one cell, whatever it holds."""
    lines = iter(lines)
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
    def split(text: Iterable[str], strict: bool) -> list[str]:
        return next(csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict))

    if separator == " ":
        line = line.replace("\t", " ").lstrip()
    try:
        if line.count('"') % 2 == 0:
            return split([line], strict=False)
        # The cell runs on over later lines. Strictness stops a stray quote from swallowing them.
        return split(chain([line], lines), strict=True)
    except csv.Error as error:
        raise ValueError(f"{place}: a quoted cell is not closed properly ({error})") from None


def _not_too_wide(lines: Iterator[str], name: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) > LIMITS["features"]:
            widest = max(map(line.count, _SEPARATORS))
            check_limit("features", widest - 1, f"{name}, line {number},")
        yield line


def split_text(
    lines: Iterator[str], name: str, separator: str | None, is_header: Callable[[list[str]], bool]
) -> tuple[Iterator[Row], str]:
    """Return the rows of a text file, and the separator: the given one, or the most regular."""
    lines = _not_too_wide(lines, name)
    if separator is not None:
        separator = _SEPARATOR_NAMES.get(separator, separator)
        if len(separator) != 1 or separator in '"\r\n':
            raise ValueError(f"--separator must be one character, tab or space, not {separator!r}")
        return split_lines(lines, separator, name), separator
    preamble = []
    for line in lines:
        preamble.append(line)
        if line.strip() and not COMMENT.match(line):
            break
    sample = preamble + list(islice(lines, SAMPLE_ROWS))

    def regularity(candidate: str) -> tuple[bool, bool, float]:
        rows = []
        try:
            for _, cells in split_lines(sample, candidate, name):
                if not COMMENT.match(cells[0]):
                    rows.append(cells)
        except ValueError:
            pass  # The sample may end inside a quoted cell; a real fault is reported later.
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        share = max(widths.values(), default=0) / max(len(rows), 1)
        named = any(len(cells) > 1 and is_header(cells) for cells in rows[:10])
        if candidate == " ":  # Names and titles hold spaces too, so it needs more evidence.
            return named and share == 1, bool(_NETWORKX_EDGE.fullmatch(sample[-1])), share
        return named, share >= 0.5, share

    separator = max(_SEPARATORS, key=regularity) if sample else ","
    return split_lines(chain(sample, lines), separator, name), separator


def sheet_rows(path: Path, role: str, sheet: str | None, account: Account) -> Iterator[Row]:
    """Yield the rows of the named worksheet, or of the one whose name suits `role`."""
    import openpyxl

    check_zip(path)
    suits = "edge|link|relation" if role == "edge" else "node|vert"
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets}
            if sheet is None:
                visible = [name for name in sheets if sheets[name].sheet_state == "visible"]
                suited = [name for name in visible if re.search(suits, name, re.IGNORECASE)]
                tables = (name for name in visible if _has_table(sheets[name].values))
                sheet = next(chain(suited, tables, sheets))
                if len(sheets) > 1:
                    account.notes.append(
                        f"{path.name}: read the sheet {sheet!r} of {some(sheets)}; "
                        f"--{role}-sheet picks another."
                    )
            if sheet not in sheets:
                raise ValueError(f"{path} has no sheet {sheet!r}; it has {some(sheets, 20)}")
            sheets[sheet].reset_dimensions()
            for number, values in enumerate(sheets[sheet].values, 1):
                cells = [cell_text(value) for value in values]
                if any(cells):
                    yield number, cells
    except (KeyError, SyntaxError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook: {error}") from None


def _has_table(rows: Iterable[tuple[object, ...]]) -> bool:
    return any(sum(cell is not None for cell in row) > 1 for row in islice(rows, SAMPLE_ROWS))
