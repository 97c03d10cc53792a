"""Tables that do not hold an edge or a node in each row: matrices, and bare lists of values."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from bgat_pyro.readers import columns, numbers
from bgat_pyro.readers.headers import WIDEST_BARE_LIST, Draft, promote_header
from bgat_pyro.readers.nominations import survey
from bgat_pyro.readers.options import Account, Options, Table, some
from bgat_pyro.readers.rows import SAMPLE_ROWS

# No list of edges is this much wider than it is long.
LEAST_ASPECT = 4
# A matrix of counts is mostly empty, and the second column of a list of edges never is.
LEAST_EMPTY_SHARE = 0.3
# A table is meant as a matrix if this share of its rows are columns, and of its cells numbers.
LEAST_MATRIX_SHARE = 0.6


def as_edge_list(
    draft: Draft, listed: Collection[str], options: Options, account: Account
) -> Draft:
    """Return a matrix, a survey or two rows of ends as a list of edges. Refuse other matrices."""
    table, names = draft.table, draft.table.frame.columns.tolist()
    headed = draft.settled and names != columns.distinct_headers([""] * len(names))
    shaped = (
        None if options.source or options.target else _from_grid(table, headed, listed, account)
    )
    if shaped is None and (shaped := survey(table, headed, options)):
        account.notes.append(f"{table.name} is read as a node and its neighbours in each row.")
    if shaped is None:
        return draft
    shaped.left_out = [*table.left_out, *columns.ignored(table, options)]
    return Draft(shaped, True)


def _from_grid(
    table: Table, headed: bool, listed: Collection[str], account: Account
) -> Table | None:
    names = table.frame.columns.tolist()
    # A matrix's nodes may be called id1 and id2, but then there are more of the kind.
    usual = columns.conventional_ends(names)
    named_rows = not set(names).isdisjoint(table.frame.iloc[:2, 0])
    numbered = len({name.rstrip("0123456789") for name in names[1:]}) == 1
    if len(names) < 3 or table.frame.empty or usual and not (named_rows or numbered):
        return None
    square = abs(len(table.frame) - len(names)) <= 1
    rows = table.frame if square else table.frame.iloc[:SAMPLE_ROWS]
    grid = np.column_stack([columns.as_text(rows[name]) for name in names])
    if headed:
        grid = np.vstack([["" if names[0] == "column 1" else names[0], *names[1:]], grid])
    if found := _adjacency(grid, listed) if square else None:
        account.notes.append(f"{table.name} is read as an adjacency matrix.")
        return matrix_table(*found, table.name)
    if (ends := _two_rows(grid)) is not None:
        account.notes.append(f"{table.name} is read as a row of sources and a row of targets.")
        frame = pd.DataFrame(ends.T, range(1, ends.shape[1] + 1), ["source", "target"], object)
        return Table(table.name, frame)
    _refuse_flawed_matrix(grid, table.name)
    if _is_rectangular_matrix(grid) and not survey(table, headed, Options()):
        raise not_square(table.name)
    return None


def not_square(name: str) -> ValueError:
    """Return the refusal of a matrix whose rows and columns are not the same nodes."""
    return ValueError(
        f"{name} looks like an incidence matrix, or another whose rows and columns are not the "
        "same nodes; give one edge a row, or name the columns with --source and --target"
    )


def numbered_ids(size: int, listed: Collection[str], first: int) -> list[str]:
    """Number nodes from `first`, unless the `listed` ids show whether they start at 0 or 1."""
    if ("0" in listed) != (str(size) in listed):
        first = int("0" not in listed)
    return [str(number) for number in range(first, first + size)]


def has_direction(matrix: Any) -> bool:
    """Whether a matrix is neither symmetric nor one half of a symmetric one."""
    halves = sp.triu(matrix, 1).count_nonzero(), sp.tril(matrix, -1).count_nonzero()
    return all(halves) and (matrix != matrix.T).nnz > 0


def matrix_table(matrix: sp.coo_array, ids: Sequence[str], name: str) -> Table:
    """Return a square matrix as a table of edges, with the direction that it shows."""
    matrix.eliminate_zeros()
    names = np.array(ids, object)
    frame = pd.DataFrame({"source": names[matrix.row], "target": names[matrix.col]}, dtype=object)
    frame["weight"] = matrix.data
    if not (matrix != matrix.T).nnz:
        frame = frame[matrix.row <= matrix.col]
    elif not has_direction(matrix):
        return Table(name, frame, nodes=ids)
    return Table(name, frame, one_way=pd.Series(has_direction(matrix), frame.index), nodes=ids)


def _numbers(cells: np.ndarray) -> np.ndarray:
    """Return cells as numbers: 0 for a blank or a dash, and NaN for other text."""
    encoded = pa.array(cells.ravel(), pa.string()).dictionary_encode()
    point, comma = (numbers.read(encoded.dictionary, mark) for mark in numbers.MARKS)
    values = comma if np.isfinite(comma).sum() > np.isfinite(point).sum() else point
    values = np.where(numbers.are_missing(encoded.dictionary), 0, values)
    return values[encoded.indices.to_numpy()].reshape(cells.shape)


def _adjacency(grid: np.ndarray, listed: Collection[str]) -> tuple[sp.coo_array, list[str]] | None:
    size = grid.shape[1]
    across, down = grid[0, 1:].tolist(), grid[1:, 0].tolist()
    if len(grid) == size and len(set(down)) == size - 1 and not _is_edge_row(grid[0]):
        # R writes the header 1, 2, 3 as X1, X2, X3, or V1, V2, V3.
        folded = [[name.casefold() for name in names] for names in (across, down)]
        for header, side in ((across, down), ([name[1:] for name in across], down), folded):
            if set(header) == set(side) and len(set(side)) == len(side):
                values = _numbers(grid[1:, 1:])[:, pd.Index(header).get_indexer(pd.Index(side))]
                return (sp.coo_array(values), down) if np.isfinite(values).all() else None
    headed = len(grid) == size + 1 and len(set(grid[0])) == size
    values = _numbers(grid[headed:])
    if values.shape != (size, size) or np.isnan(values).any():
        return None
    binary, hollow = np.isin(values, (0, 1)).all(), not values.diagonal().any()
    symmetric = (values == values.T).all()
    if binary or hollow and symmetric or size > WIDEST_BARE_LIST and (hollow or symmetric):
        return sp.coo_array(values), grid[0].tolist() if headed else numbered_ids(size, listed, 0)
    return None


def _refuse_flawed_matrix(grid: np.ndarray, name: str) -> None:
    """Refuse a table whose header names its rows, though it is not a square of numbers."""
    header, body = set(grid[0]) - {""}, grid[1:]
    if _is_edge_row(grid[0]) or len(body) < 3:
        return
    for side, cells in ((body[:, 0], body[:, 1:]), (body[:, -1], body[:, :-1])):
        shared = header & set(side)
        if len(shared) < max(3, LEAST_MATRIX_SHARE * len(side)):
            continue
        text = np.isnan(_numbers(cells))
        if odd := sorted((header ^ set(side)) - {grid[0, 0]}):
            fault = f"{some(odd, 3)} is not both a row and a column"
        elif text.any():
            fault = f"{some(cells[text], 3)} is not a number"
        else:
            fault = "its rows are not named in the first column"
        if text.mean() < 1 - LEAST_MATRIX_SHARE:
            raise ValueError(f"{name} looks like an adjacency matrix, but {fault}")


def _is_edge_row(first: np.ndarray) -> bool:
    """Whether a small table's first row is an edge whose numbers happen to name the other rows."""
    return len(first) <= WIDEST_BARE_LIST and bool(numbers.NUMBER.fullmatch(first[0]))


def _two_rows(grid: np.ndarray) -> np.ndarray | None:
    """Return the ends of PyG's ``edge_index``, saved with or without pandas' header and index."""
    if len(grid) == 3 and not grid[0, 0]:
        grid = grid[:, 1:]
    if len(grid) == 3 and grid[0].tolist() == [str(at) for at in range(grid.shape[1])]:
        grid = grid[1:]
    if len(grid) != 2 or grid.shape[1] <= WIDEST_BARE_LIST:
        return None
    if columns.conventional_ends(grid[:, 0].tolist()) == (0, 1):
        return grid[:, 1:]
    whole = all(map(str.isdecimal, grid.ravel()))
    return grid if whole or set(grid[0]) & set(grid[1]) else None


def _is_rectangular_matrix(grid: np.ndarray) -> bool:
    values = _numbers(grid)
    body = values[1:, 1:]
    if len(body) < 2 or np.isnan(body).any():
        return False
    if grid.shape[1] > max(LEAST_ASPECT * len(grid), WIDEST_BARE_LIST):
        return True
    if np.isin(values[1:], (0, 1)).all():
        return grid.shape[1] > WIDEST_BARE_LIST or len(np.unique(values[1:, :2], axis=0)) < len(
            body
        )
    if len(set(grid[1:, 0])) < len(body):
        return False
    headed = not numbers.NUMBER.fullmatch(grid[0, 0])
    named_rows = np.isnan(values[1:, 0]).all()
    empty = min((body == 0).mean(), (body[:, 0] == 0).mean()) >= LEAST_EMPTY_SHARE
    binary = np.isin(body, (0, 1)).all()
    if body.shape[1] > 2 and empty and (headed or binary):
        return True
    return bool(named_rows and (not grid[0, 0] or headed and binary and empty))


def number_rows(draft: Draft, mentioned: Collection[str], account: Account) -> Draft:
    """Give ids to a node table without any, as OGB's, whose rows are the nodes in order."""
    table = draft.table
    largest = max(map(int, mentioned), default=0)
    if not draft.settled and not numbers.NUMBER.fullmatch(first := table.frame.iloc[0, 0]):
        recurs = (table.frame.iloc[1:, 0] == first).any()
        if (
            not recurs
            and first.casefold() not in numbers.MISSING
            and table.frame.index[-1] > largest + 1
        ):
            promote_header(table, account)
    headed = table.frame.columns[0] != "column 1"
    # Empty lines are nodes too, so a node's place follows from its row's number.
    places = table.frame.index.to_numpy() - 1 - headed
    start = int("0" not in mentioned and largest == places[-1] + 1)
    table.frame = table.frame.copy()
    table.frame.insert(0, "id", pd.array([str(place + start) for place in places], object))
    account.notes.append(f"{table.name} has no ids, so its rows are the nodes from {start} on.")
    return Draft(table, True)


def lacks_ids(table: Table, mentioned: Collection[str]) -> bool:
    """Whether a file is one column of repeating values, beside edges between numbered nodes."""
    if table.frame.shape[1] != 1 or table.separator is None or not mentioned:
        return False
    named = columns.conventional_id(table.frame.columns.tolist()) is not None
    return not named and not table.frame.iloc[:, 0].is_unique and all(map(str.isdecimal, mentioned))
