"""The node tables joined by id, and what each column is for: labels, kinds, names or features."""

import numpy as np
import pandas as pd

from bgat_pyro.graph.edge_attributes import separates_ends
from bgat_pyro.graph.spelling import spelt_like
from bgat_pyro.limits import LIMITS
from bgat_pyro.readers import columns, nodes
from bgat_pyro.readers.cells import SAMPLE_VALUES, Column
from bgat_pyro.readers.labels import check_classes, clean_labels, guess_label, read_types
from bgat_pyro.readers.numbers import NUMBER
from bgat_pyro.readers.options import Account, Choice, Options, Table
from bgat_pyro.readers.sources import NodeTable

# People share names, so fewer of them need differ than of ids.
LEAST_DISTINCT_NAMES = 0.5


class NodeColumns:
    """The node tables without their ignored columns, and with one row for each of `listed` ids.

    `places` holds the table and column of the "label", "node_type" and "name", where there is one.
    """

    def __init__(
        self, sources: list[NodeTable], label: Choice, options: Options, account: Account
    ) -> None:
        self.sources, self.options, self.account = sources, options, account
        self.tables = [source.table for source in sources if not source.coded]
        wanted = {"label": label, "node_type": options.node_type, "name": options.name}
        self.places = {role: at for role in wanted if (at := self._named(wanted[role], role))}
        self.listed = [self._take_ids(source) for source in sources]
        for ids in self.listed[1:]:
            ids[:] = spelt_like(pd.Index(ids), pd.Index(self.listed[0].unique())).to_numpy()
        for table in self.tables if label is None else ():
            taken = {columns.CAPTION, *(name for at, name in self.places.values() if at is table)}
            if (name := guess_label(table, taken)) is not None:
                self.places["label"] = table, name
                break
        self.whole_classes = "label" in self.places and self._clean_labels(*self.places["label"])
        self.listed = [
            nodes.merge_repeats(source.table, ids, account)
            for source, ids in zip(sources, self.listed, strict=True)
        ]

    def labels(self, ids: pd.Index) -> np.ndarray:
        """Return each node's class, or ""."""
        if "label" not in self.places:
            return np.full(len(ids), "", object)
        table, name = self.places["label"]
        check_classes(table.frame[name], len(ids), table.name, self.account)
        return self._per_node(table, name, ids)

    def node_types(self, ids: pd.Index, pairs: np.ndarray) -> np.ndarray | None:
        """Return each node's kind. The column stays a feature too."""
        usual = self._usual(columns.NODE_TYPES + columns.MAYBE_NODE_TYPES)
        for table, name in usual if self.options.node_type is None else ():
            kinds = self._per_node(table, name, ids)
            sure = columns.spellings(name) & set(columns.NODE_TYPES)
            few = all(kinds) and 1 < len(set(kinds)) <= LIMITS["node types"]
            if few and (sure or separates_ends(kinds, pairs)):
                self.places["node_type"] = table, name
                break
        if "node_type" not in self.places:
            return None
        table, name = self.places["node_type"]
        self.account.notes.append(
            f"The column {name!r} gives each node's kind. Only kinds that have labels "
            "are classified; --no-node-type makes all nodes one kind."
        )
        return read_types(
            pd.Series(self._per_node(table, name, ids), name=name), "node", table.name
        )

    def names(self, ids: pd.Index) -> np.ndarray | None:
        """Return each node's display name. Its words may be features too."""
        forms = {form for t in self.tables for name in t.frame for form in columns.spellings(name)}
        usual = self._usual((*columns.NAMES, *sorted(f for f in forms if f.endswith("name"))))
        for table, name in usual if self.options.name is None else ():
            given = [cell for cell in columns.as_text(table.frame[name]) if cell]
            varied = len(set(given)) > max(LEAST_DISTINCT_NAMES * len(table.frame), 1)
            if varied and not all(map(NUMBER.fullmatch, given[:SAMPLE_VALUES])):
                self.places["name"] = table, name
                break
        if "name" not in self.places:
            return None
        table, name = self.places["name"]
        self.account.notes.append(f"The column {name!r} gives the nodes' display names.")
        return self._per_node(table, name, ids)

    def features(self, ids: pd.Index) -> list[tuple[NodeTable, list[Column]]]:
        """Return each table's other columns, under names that differ across the tables."""
        found, taken = [], set()
        for source in self.sources:
            table, kept, rows = source.table, [], self._rows(source.table, ids)
            for name, cells in table.frame.items():
                if self._is_feature(table, str(name)):
                    while name in taken:
                        name = f"{name} (again)"
                    taken.add(name)
                    kept.append(Column(table.name, cells.rename(name), rows))
            found.append((source, kept))
        return found

    def _is_feature(self, table: Table, name: str) -> bool:
        home, label = self.places.get("label", (table, None))
        if label and home is not table and columns.matches([name], label):
            self.account.columns.append((name, f"ignored: {home.name} has the labels"))
            return False
        if name == columns.CAPTION:
            self.account.columns.append((name, "ignored: the nodes' display names"))
        return name not in (label, columns.CAPTION, *self.account.ignored)

    def _named(self, wanted: Choice, role: str) -> tuple[Table, str] | None:
        flag = "--" + role.replace("_", "-")
        having = [t for t in self.tables if columns.matches(t.frame.columns.tolist(), wanted)]
        if wanted is None or wanted is False or not having and wanted in self.options.inherited:
            return None
        if not self.tables:
            raise ValueError(f"{flag} names a column of the node table, which --nodes must give")
        table = (having or self.tables)[0]
        name = columns.find_column(table, wanted, flag)
        if not any(source.table is table and source.key == name for source in self.sources):
            return table, name
        if role != "name":
            raise ValueError(f"{name!r} holds the ids of {table.name}, so it cannot be the {flag}")
        return None

    def _take_ids(self, source: NodeTable) -> pd.Series:
        table, by_position = source.table, source is self.sources[0]
        ids = nodes.listed_ids(table, source.key, self.account)
        named = [name for at, name in self.places.values() if at is table]
        ignored = columns.ignored(table, self.options, by_position)
        ignored = [name for name in ignored if name != source.key]
        if not source.coded:
            self.account.columns.append((source.key, "ids"))
        self.account.columns += [
            (name, "ignored, as asked") for name in ignored if name not in named
        ]
        self.account.ignored += ignored
        unread = [source.key, *(name for name in ignored if name not in named)]
        table.frame = table.frame.drop(columns=unread)
        return ids

    def _clean_labels(self, table: Table, name: str) -> bool:
        """Spell each class one way, and return whether the classes were a DataFrame's numbers."""
        cells = table.frame[name]
        table.frame[name] = clean_labels(cells, self.options.unknown, self.account)
        self.account.columns.append((name, "labels"))
        return table.typed and cells.dtype.kind in "iuf"

    def _rows(self, table: Table, ids: pd.Index) -> np.ndarray:
        at = [source.table for source in self.sources].index(table)
        return ids.get_indexer(pd.Index(self.listed[at], dtype=object))

    def _per_node(self, table: Table, name: str, ids: pd.Index) -> np.ndarray:
        values = np.full(len(ids), "", object)
        values[self._rows(table, ids)] = columns.as_text(table.frame[name]).to_numpy()
        return values

    def _usual(self, usual: tuple[str, ...]) -> list[tuple[Table, str]]:
        _, label = self.places.get("label", (None, None))
        return [
            (table, name)
            for table in self.tables
            for name in columns.usual_columns(table.frame.columns.tolist(), usual)
            if not (label and columns.matches([name], label))
        ]
