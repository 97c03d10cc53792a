"""Matching the ends of the edges to the nodes, however each table spells an id."""

import numpy as np
import pandas as pd

from bgat_pyro.graph.spelling import loose_key
from bgat_pyro.limits import check_limit
from bgat_pyro.readers.labels import natural_order
from bgat_pyro.readers.numbers import NO_ID
from bgat_pyro.readers.options import Account, Table, count, some


def number_nodes(
    ends: list[pd.Series], table: Table, listed: list[pd.Series], listing: str, account: Account
) -> tuple[pd.Index, np.ndarray]:
    """Return every id, and the edges of `table` as positions among them; -1 where an end is none.

    The ids of the first node table, called `listing`, keep its order, and the others follow.
    """
    codes, linked = pd.factorize(np.concatenate([*ends, np.array(table.nodes, object)]))
    pairs, first = codes[: 2 * len(ends[0])].reshape(2, -1).T, listed[0].tolist() if listed else []
    known = set().union(*listed)
    names = _respelt(linked, pairs, known, account)
    # Without a node table, NA is a node only if it is a source, and the other ids are words.
    worded = (name for name in linked if name not in NO_ID and not name.isdecimal())
    real = known or set(linked[np.unique(pairs[:, 0])] if any(worded) else ())
    absent = np.array([name in NO_ID and name not in real for name in names], bool)
    if absent.any():
        rows = count(int(absent[pairs].any(axis=1).sum()), "row")
        account.notes.append(
            f"{table.name}: {some(names[absent])} is no node, so {rows} give no edge."
        )
    others = set(names[~absent]).union(*listed[1:])
    unlisted = sorted(others.difference(first), key=natural_order)
    check_limit("nodes", len(first) + len(unlisted))
    if unlisted and listed:
        if len(unlisted) == len(others):
            raise ValueError(
                f"no id in {table.name} ({some(unlisted, 3)}) is in {listing} "
                f"({some(first, 3) or 'no rows'}); "
                "name the columns with --id, --source and --target"
            )
        account.notes.append(
            f"Kept {count(len(unlisted), 'node')} not listed in {listing}, so without features or "
            f"labels from it: {some(unlisted)}."
        )
    ids = pd.Index([*first, *unlisted], dtype=object)
    return ids, ids.get_indexer(pd.Index(names, dtype=object))[pairs]


def _respelt(
    linked: np.ndarray, pairs: np.ndarray, known: set[str], account: Account
) -> np.ndarray:
    """Write 2.0, 0002 or ANN as the `known` 2 or Ann, unless the files tell them apart."""
    # Without a node table, only a number can be another spelling.
    odd = (
        name not in known if known else name[0] == "0" != name or ".0" in name for name in linked
    )
    if not any(odd):
        return linked
    listed = {loose_key(name): name for name in known}
    keys = np.array([loose_key(name) for name in linked], object)
    keys = np.where([key in listed or key.lstrip("-").isdecimal() for key in keys], keys, linked)
    plainest_last = sorted(zip(keys, linked, strict=True), key=lambda pair: -len(pair[1]))
    usual = dict(plainest_last) | listed
    # A column that holds both 007 and 7 means two nodes, unless a table lists every node.
    columns = ({name.removesuffix(".0") for name in linked[np.unique(end)]} for end in pairs.T)
    both = len(usual) > len(listed) and any(
        len(set(map(loose_key, names))) < len(names) for names in columns
    )
    apart = both or len(listed) < len(known)
    same = pd.factorize(keys)[0][pairs]
    if apart or ((same[:, 0] == same[:, 1]) & (pairs[:, 0] != pairs[:, 1])).any():
        return linked
    spelt = zip(keys, linked, strict=True)
    names = np.array([usual.get(key, name) for key, name in spelt], object)
    if len(changed := np.flatnonzero(names != linked)):
        account.notes.append(
            f"Matched {count(len(changed), 'id')} spelt another way, such as "
            f"{linked[changed[0]]!r} for {names[changed[0]]!r}."
        )
    return names
