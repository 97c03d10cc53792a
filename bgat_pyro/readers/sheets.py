"""Rows of text cells from a worksheet, without its hidden columns."""

import posixpath
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from bgat_pyro.graph.spelling import cell_text
from bgat_pyro.limits import check_zip
from bgat_pyro.readers import columns
from bgat_pyro.readers.numbers import SHEET_ERRORS
from bgat_pyro.readers.options import Account, Options, Table, count, some
from bgat_pyro.readers.rows import SAMPLE_ROWS, TITLE_ROWS, Row


def sheet_rows(
    path: Path, table: Table, role: str, named: Sequence[str], options: Options, account: Account
) -> Iterator[Row]:
    """Yield the rows of the sheet for `role`. A hidden column is read only if it is `named`."""
    import openpyxl

    check_zip(path)
    sheet = getattr(options, f"{role}_sheet")
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets}
            sheet = _usual_sheet(sheets, role, path.name, account) if sheet is None else sheet
            if sheet not in sheets:
                raise ValueError(f"{path} has no sheet {sheet!r}; it has {some(sheets, 20)}")
            hidden, formulas = _unseen(path, sheet)
            sheets[sheet].reset_dimensions()
            rows = ([cell_text(value) for value in values] for values in sheets[sheet].values)
            top = list(islice(rows, TITLE_ROWS))
            header = max(top, key=lambda cells: len(cells) - cells.count(""), default=[])
            hidden -= _positions(header, named)
            table.left_out = [name for at, name in enumerate(header) if at in hidden and name]
            # Hidden ids may still be needed to join the tables, and then serve for nothing else.
            hidden -= {columns.conventional_id(header), *(columns.conventional_ends(header) or ())}
            place = f"{path.name}, sheet {sheet!r}"
            if lost := formulas.keys() - hidden - _positions(header, options.ignore):
                raise ValueError(
                    f"{place}: the formula in {formulas[min(lost)]} has no stored value; open the "
                    "workbook in a spreadsheet program and save it"
                )
            if table.left_out:
                hiding = count(len(table.left_out), "hidden column")
                account.notes.append(f"{place}: left out {hiding}; --keep would use one.")
            yield from _shown(chain(top, rows), hidden, place, account)
    except (KeyError, SyntaxError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook: {error}") from None


def _positions(header: list[str], names: Sequence[str]) -> set[int]:
    return {header.index(each) for name in names for each in columns.matches(header, name)}


def _usual_sheet(sheets: dict[str, Any], role: str, name: str, account: Account) -> str:
    suits = "edge|link|relation" if role == "edge" else "node|vert"
    visible = [title for title in sheets if sheets[title].sheet_state == "visible"] or [*sheets]
    suited = [title for title in visible if re.search(suits, title, re.IGNORECASE)]
    tops = ((title, islice(sheets[title].values, SAMPLE_ROWS)) for title in visible)
    tables = (title for title, top in tops if any(len(row) - row.count(None) > 1 for row in top))
    sheet = next(chain(suited, tables, visible))
    if len(visible) > 1:
        account.notes.append(
            f"{name}: read the sheet {sheet!r} of {some(visible)}; --{role}-sheet picks another."
        )
    return sheet


def _shown(
    rows: Iterator[list[str]], hidden: set[int], place: str, account: Account
) -> Iterator[Row]:
    errors = []
    for number, cells in enumerate(rows, 1):
        cells = [cell for at, cell in enumerate(cells) if at not in hidden]
        for at, cell in enumerate(cells):
            if cell.startswith("#") and cell.casefold() in SHEET_ERRORS:
                errors.append(f"{cell} in row {number}")
                cells[at] = ""
        if any(cells):
            yield number, cells
    if errors:
        account.warnings.append(
            f"{place}: {count(len(errors), 'cell')} with an error, read as blank: {some(errors)}."
        )


def _unseen(path: Path, title: str) -> tuple[set[int], dict[int, str]]:
    """Return the hidden columns, and a cell of each column that has a formula without a value.

    Read quickly, openpyxl tells of neither.
    """
    from openpyxl.utils import coordinate_to_tuple

    hidden: set[int] = set()
    formulas: dict[int, str] = {}
    with ZipFile(path) as archive:
        index = next(name for name in archive.namelist() if re.search(r"workbook\d*\.xml$", name))
        folder, name = posixpath.split(index)
        sheets = ElementTree.fromstring(archive.read(index)).iterfind(".//{*}sheet")
        entry = next(each.attrib for each in sheets if each.get("name") == title)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(
            archive.read(posixpath.join(folder, "_rels", name + ".rels"))
        )
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        member = posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/")
        for _, element in ElementTree.iterparse(archive.open(member)):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and element.find("{*}f") is not None:
                # A formula that gave empty text is marked as text, and is a true blank.
                if not element.findtext("{*}v") and element.get("t") not in ("str", "inlineStr"):
                    formulas.setdefault(
                        coordinate_to_tuple(element.attrib["r"])[1] - 1, element.attrib["r"]
                    )
            elif tag == "col" and (
                element.get("hidden") in ("1", "true") or element.get("width") == "0"
            ):
                hidden.update(
                    range(int(element.attrib["min"]) - 1, min(int(element.attrib["max"]), 2**14))
                )
            elif tag == "row":
                element.clear()
    return hidden, formulas
