"""Deciding whether a table's first row is its header, from the ids in the other table."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from bgat_pyro.readers import columns
from bgat_pyro.readers.numbers import NUMBER, is_date
from bgat_pyro.readers.options import Account, Table, count, some

# A first row of strangers is a header if the node table lists this share of the other ends.
LISTED_SHARE = 0.9
# A list of edges without a header has two ends, a weight and a time at the most.
WIDEST_BARE_LIST = 4


@dataclass
class Draft:
    """A table whose first row may yet turn out to be its header."""

    table: Table
    settled: bool


def promote_header(table: Table, account: Account) -> None:
    """Make the first row the header, and leave out its repeats."""
    header = table.frame.iloc[0].tolist()
    repeats = np.ones(len(table.frame), bool)
    for at, name in enumerate(header):
        repeats &= (table.frame.iloc[:, at] == name).to_numpy(bool)
        if repeats.sum() == 1:
            break
    if repeats.sum() > 1:
        account.notes.append(
            f"{table.name}: skipped {count(int(repeats.sum()) - 1, 'repeat')} of the header."
        )
    body = table.frame[~repeats] if repeats.sum() > 1 else table.frame.iloc[1:]
    table.frame = body.set_axis(columns.distinct_headers(header), axis=1)


def _settle(draft: Draft, header: bool, role: str, account: Account) -> Table:
    table = draft.table
    reading = "as the header" if header else "as data, since it does not look like a header"
    flag = f"--no-{role}-header" if header else f"--{role}-header"
    first = f" ({some(table.frame.iloc[0], 3)})" if header else ""  # Data may be private.
    account.notes.append(
        f"{table.name}: read row {table.frame.index[0]}{first} {reading}; {flag} says otherwise."
    )
    if header:
        promote_header(table, account)
    return table


def settle_nodes(draft: Draft, mentioned: Collection[str], account: Account) -> Table:
    """Decide on a node table's header, knowing the ids that the edges mention."""
    if draft.settled:
        return draft.table
    cells = draft.table.frame.to_numpy(object)
    while len(cells) > 2 and (cells[0] != "").sum() == 1 and cells[0, 0] not in mentioned:
        if _is_node_row(cells[1:], mentioned):
            break
        account.notes.append(f"{draft.table.name}: skipped the title {some(cells[0, :1])}.")
        draft.table.frame, cells = draft.table.frame.iloc[1:], cells[1:]
    header = not _is_node_row(cells, mentioned)
    if header and len(cells) > 2 and all(cells[1]) and not _is_node_row(cells[1:], mentioned):
        numeric = any(map(NUMBER.fullmatch, cells[1]))
        if not numeric and not any(cell in mentioned for cell in cells[1]):
            first, second = draft.table.frame.index[:2]
            raise ValueError(
                f"{draft.table.name}: row {first} ({some(cells[0], 3)}) or row {second} "
                f"({some(cells[1], 3)}) could be the header; name one of its columns with --id"
            )
    return _settle(draft, header, "node", account)


def _is_node_row(cells: np.ndarray, mentioned: Collection[str]) -> bool:
    first = cells[0]
    if not first[0]:
        return False
    if first[0] in mentioned or NUMBER.fullmatch(first[0]) or not any(first[1:]):
        return True
    words = [at for at, cell in enumerate(first) if cell and not NUMBER.fullmatch(cell)]
    return any(first[at] in cells[1:, at] for at in words)


def settle_edges(draft: Draft, listed: Collection[str], account: Account) -> Table:
    """Decide on an edge table's header, knowing the ids in the node table."""
    if draft.settled:
        return draft.table
    table = draft.table
    cells = table.frame.iloc[:, :WIDEST_BARE_LIST].to_numpy(object)
    while len(cells) > 1 and cells[0, 0] and not any(cells[0, 1:2]) and cells[0, 0] not in listed:
        account.notes.append(f"{table.name}: skipped the title {some(cells[0, :1])}.")
        table.frame, cells = table.frame.iloc[1:], cells[1:]
    first, below = cells[0].tolist(), [set(column) for column in cells[1:].T]
    if not all(first[:2]) and (first[1:3] == ["0", "1"] or not any(map(_is_measure, first))):
        return _settle(draft, True, "edge", account)
    recurs = any(cell in known for cell in filter(None, first) for known in (listed, *below))
    if recurs or any(map(_is_measure, first[:2])):
        return _settle(draft, False, "edge", account)
    above = zip(first, below, strict=True)
    named = any(not _is_measure(top) and all(map(_is_measure, rest)) for top, rest in above)
    ends = sum(sum(cell in listed for cell in rest) > LISTED_SHARE * len(rest) for rest in below)
    if len(cells) > 1 and (named or ends > 1):
        return _settle(draft, True, "edge", account)
    raise ValueError(
        f"{table.name}, row {table.frame.index[0]} ({some(first[:2])}), could be a header or an "
        "edge; say which with --edge-header or --no-edge-header"
    )


def _is_measure(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell)) or is_date(cell)
