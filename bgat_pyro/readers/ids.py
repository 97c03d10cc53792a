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
    if several := [
        name for name in unlisted if ";" in name and not others.isdisjoint(name.split(";"))
    ]:
        raise ValueError(f"{table.name}: {some(several, 1)} names several nodes; give each a row")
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
    """Write 2.0, 0002 or ANN as the `known` 2 or Ann, unless the files tell them apart.

    Where no table lists a node, only a number can be another spelling of it.
    """
    if known.issuperset(linked):
        return linked
    listed = {loose_key(name): name for name in known}
    keys = np.array([loose_key(name) for name in linked], object)
    whole = np.array([key.lstrip("-").isdecimal() for key in keys], bool)
    longest_first = sorted(
        zip(keys[whole], linked[whole], strict=True), key=lambda pair: -len(pair[1].encode())
    )
    usual = {
        key: key if whole.all() and not name.isdecimal() else name for key, name in longest_first
    }
    usual |= listed
    names = np.array([usual.get(key, name) for key, name in zip(keys, linked, strict=True)], object)
    same = pd.factorize(names)[0]
    # A column that holds both 007 and 7 means two nodes, unless a table lists every node.
    lettered = np.array([name.isascii() and name.isalnum() for name in linked], bool)
    columns = (np.unique(end[lettered[end]]) for end in pairs.T)
    both = not known.issuperset(names) and any(len(set(same[each])) < len(each) for each in columns)
    joined = ((same[pairs[:, 0]] == same[pairs[:, 1]]) & (pairs[:, 0] != pairs[:, 1])).any()
    if both or joined or len(listed) < len(known):
        names = linked
    if (changed := names != linked).any():
        account.notes.append(
            f"Read the ids {some(linked[changed], 3)} as {some(names[changed], 3)}."
        )
    if (
        len(alike := pd.Series(names)[pd.Series(keys).duplicated(keep=False)].unique())
        and not changed.any()
    ):
        account.notes.append(
            f"The ids {some(sorted(alike, key=loose_key), 4)} are different nodes."
        )
    return names
