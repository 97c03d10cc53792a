"""Rows of text cells from a worksheet, with warnings of what the sheet does not show."""

import io
import posixpath
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from bgat_pyro.limits import check_zip
from bgat_pyro.readers.columns import cell_text
from bgat_pyro.readers.numbers import SHEET_ERRORS
from bgat_pyro.readers.options import Account, count, some
from bgat_pyro.readers.rows import SAMPLE_ROWS, Row

_WORTH_A_LOOK = re.compile(rb"[<:]f[ >/]|hidden=.[1t]")


def sheet_rows(path: Path, role: str, sheet: str | None, account: Account) -> Iterator[Row]:
    """Yield the rows of the named worksheet, or of the one whose name suits `role`."""
    import openpyxl

    check_zip(path)
    try:
        with path.open("rb") as file:
            with warnings.catch_warnings(action="ignore"):  # They concern styles, not values.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {each.title: each for each in book.worksheets}
            sheet = _usual_sheet(sheets, role, path.name, account) if sheet is None else sheet
            if sheet not in sheets:
                raise ValueError(f"{path} has no sheet {sheet!r}; it has {some(sheets, 20)}")
            place = f"{path.name}, sheet {sheet!r}"
            _warn_of_the_unseen(_sheet_xml(path, sheet), place, account)
            yield from _rows(sheets[sheet], place, account)
    except (KeyError, SyntaxError, TypeError, EOFError, BadZipFile, zlib.error) as error:
        raise ValueError(f"{path} is not a readable xlsx workbook: {error}") from None


def _usual_sheet(sheets: dict[str, Any], role: str, name: str, account: Account) -> str:
    suits = "edge|link|relation" if role == "edge" else "node|vert"
    visible = [title for title in sheets if sheets[title].sheet_state == "visible"]
    suited = [title for title in visible if re.search(suits, title, re.IGNORECASE)]
    tables = (title for title in visible if _has_table(sheets[title].values))
    sheet = next(chain(suited, tables, sheets))
    if len(sheets) > 1:
        account.notes.append(
            f"{name}: read the sheet {sheet!r} of {some(sheets)}; --{role}-sheet picks another."
        )
    return sheet


def _has_table(rows: Iterable[tuple[object, ...]]) -> bool:
    return any(sum(cell is not None for cell in row) > 1 for row in islice(rows, SAMPLE_ROWS))


def _rows(sheet: Any, place: str, account: Account) -> Iterator[Row]:
    from openpyxl.utils import get_column_letter

    sheet.reset_dimensions()
    errors = []
    for number, values in enumerate(sheet.values, 1):
        cells = [cell_text(value) for value in values]
        for at, cell in enumerate(cells):
            if cell.startswith("#") and cell.casefold() in SHEET_ERRORS:
                errors.append(f"{get_column_letter(at + 1)}{number} ({cell})")
                cells[at] = ""
        if any(cells):
            yield number, cells
    if errors:
        account.warnings.append(
            f"{place}: {count(len(errors), 'cell')} with an error, read as blank: {some(errors)}."
        )


def _sheet_xml(path: Path, title: str) -> bytes:
    """Return a worksheet's own XML. Read quickly, openpyxl tells of no formula or hidden row."""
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
        return archive.read(posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/"))


def _warn_of_the_unseen(xml: bytes, place: str, account: Account) -> None:
    from openpyxl.utils import get_column_letter

    if not _WORTH_A_LOOK.search(xml):
        return
    formulas, hidden = [], []
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag, is_hidden = element.tag.rpartition("}")[2], element.get("hidden") in ("1", "true")
        if tag == "c" and element.find("{*}f") is not None:
            # A formula that gave empty text is marked as text, and is a true blank.
            if not element.findtext("{*}v") and element.get("t") not in ("str", "inlineStr"):
                formulas.append(element.get("r"))
        elif tag == "col" and is_hidden:
            ends = dict.fromkeys(get_column_letter(int(element.attrib[k])) for k in ("min", "max"))
            hidden.append("column " + " to ".join(ends))
        elif tag == "row":
            hidden += [f"row {element.get('r')}"] if is_hidden and len(element) else []
            element.clear()
    if formulas:
        account.warnings.append(
            f"{place}: {count(len(formulas), 'formula')} with no stored value, read as blank: "
            f"{some(formulas)}. Open the workbook in a spreadsheet program and save it."
        )
    if hidden:
        account.warnings.append(f"{place}: hidden cells are read like any other: {some(hidden)}.")
