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
    lists = (name for name in unlisted if ";" in name)
    if several := [name for name in lists if not others.isdisjoint(name.split(";"))]:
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
    usual = {key: key for key in keys[whole]}
    if not whole.all() or all(map(str.isdecimal, linked)):
        shortest_last = sorted(linked[whole], key=lambda name: -len(name.encode()))
        usual = {loose_key(name): name for name in shortest_last}
    usual |= listed
    names = np.array([usual.get(key, name) for key, name in zip(keys, linked, strict=True)], object)
    if (
        len(listed) < len(known)
        or not known.issuperset(names)
        and _told_apart(linked, names, pairs)
    ):
        names = linked
    alike = sorted(linked[pd.Index(keys).duplicated(keep=False)], key=loose_key)
    if (other := names != linked).any():
        account.notes.append(f"Read the ids {some(linked[other], 3)} as {some(names[other], 3)}.")
    elif alike:
        account.notes.append(f"The ids {some(alike, 4)} are different nodes.")
    return names


def _told_apart(linked: np.ndarray, names: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether a column or a row holds two spellings of one of `names`, such as 007 and 7."""
    same = pd.factorize(names)[0]
    plain = np.array([name.isascii() and name.isalnum() for name in linked], bool)  # Not 7.0.
    rows = pairs[plain[pairs].all(axis=1) & (pairs[:, 0] != pairs[:, 1])]
    columns = (np.unique(end[plain[end]]) for end in pairs.T)
    joined = (same[rows[:, 0]] == same[rows[:, 1]]).any()
    return joined or any(len(set(same[each])) < len(each) for each in columns)
