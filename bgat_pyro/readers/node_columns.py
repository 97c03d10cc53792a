"""The node tables joined by id, and what each column is for: labels, kinds, names or features."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bgat_pyro.graph.edge_attributes import separates_ends
from bgat_pyro.limits import LIMITS
from bgat_pyro.readers import columns, nodes
from bgat_pyro.readers.cells import SAMPLE_VALUES, Column
from bgat_pyro.readers.edges import read_types
from bgat_pyro.readers.labels import check_classes, clean_labels, guess_label
from bgat_pyro.readers.numbers import NUMBER
from bgat_pyro.readers.options import Account, Choice, Options, Table
from bgat_pyro.readers.sources import NodeTable

# People share names, so fewer of them need differ than of ids.
LEAST_DISTINCT_NAMES = 0.5


@dataclass(frozen=True, eq=False)
class Place:
    """One column of one of the tables."""

    table: Table
    name: str

    @property
    def cells(self) -> pd.Series:
        return self.table.frame[self.name]

    def holds(self, table: Table, name: str) -> bool:
        return self.table is table and self.name == name


class NodeColumns:
    """Takes the node tables through the stages of reading: `prepare`, `join`, then the rest."""

    def __init__(self, sources: list[NodeTable], options: Options, account: Account) -> None:
        self.sources, self.options, self.account = sources, options, account
        self.tables = [source.table for source in sources if not source.coded]
        self.label: Place | None = None
        self.whole_classes = False
        self.listed: list[pd.Series] = []
        self.roles: dict[str, str] = {}

    def prepare(self, label: Choice, edge_columns: list[str]) -> None:
        """Find the named columns, clean the labels, and leave one row for each id."""
        self.label = self._named(label, "--label")
        self.kind = self._named(self.options.node_type, "--node-type")
        self.caption = self._named(self.options.name, "--name")
        self.unused = self._ignored(edge_columns)
        self.listed = [self._take_ids(source) for source in self.sources]
        if label is None:
            self.label = self._guess_label()
        if self.label:
            self._clean_labels(self.label)
        self.listed = [
            nodes.merge_repeats(source.table, ids, self.account)
            for source, ids in zip(self.sources, self.listed, strict=True)
        ]

    def join(self, ids: pd.Index) -> None:
        """Find the node of each table's rows."""
        self.num_nodes = len(ids)
        self._rows = {
            id(source.table): ids.get_indexer(pd.Index(listed, dtype=object))
            for source, listed in zip(self.sources, self.listed, strict=True)
        }

    def rows(self, table: Table) -> np.ndarray:
        """Return the node of each row of `table`."""
        return self._rows[id(table)]

    def labels(self) -> np.ndarray:
        """Return each node's class, or ""."""
        if self.label is None:
            return np.full(self.num_nodes, "", object)
        check_classes(self.label.cells, self.num_nodes, self.label.table.name, self.account)
        self.roles["label"] = self.label.name
        return self._per_node(self.label)

    def node_types(self, pairs: np.ndarray) -> np.ndarray | None:
        """Return each node's kind. The column stays a feature too."""
        found = self.kind if self.options.node_type is not None else self._usual_kind(pairs)
        if found is None:
            return None
        cells = pd.Series(self._per_node(found), dtype=object, name=found.name)
        if (types := read_types(cells, "node types", found.table.name, self.account)) is not None:
            self.roles["node_type"] = found.name
            self.account.notes.append(
                f"The column {found.name!r} gives each node's kind. Only kinds that have labels "
                "are classified; --no-node-type makes all nodes one kind."
            )
        return types

    def names(self) -> np.ndarray | None:
        """Return each node's display name. Its words may be features too."""
        found = self.caption if self.options.name is not None else self._usual_name()
        if found is None:
            return None
        self.roles["name"] = found.name
        self.account.notes.append(f"The column {found.name!r} gives the nodes' display names.")
        return self._per_node(found)

    def features(self) -> list[tuple[NodeTable, list[Column]]]:
        """Return each table's other columns, under names that differ across the tables."""
        found, taken = [], set()
        for source in self.sources:
            table, kept = source.table, []
            for name, cells in table.frame.items():
                if self._is_feature(table, str(name)):
                    while name in taken:
                        name = f"{name} (again)"
                    taken.add(name)
                    cells = cells if cells.name == name else cells.rename(name)
                    kept.append(Column(table.name, cells, self.rows(table)))
            found.append((source, kept))
        return found

    def _is_feature(self, table: Table, name: str) -> bool:
        if self.label and self.label.holds(table, name):
            return False
        if (
            self.label
            and table is not self.label.table
            and columns.matches([name], self.label.name)
        ):
            self.account.columns.append((name, f"ignored: {self.label.table.name} has the labels"))
            return False
        if name == columns.CAPTION:
            self.account.columns.append((name, "ignored: the nodes' display names"))
        return name != columns.CAPTION and not any(each.holds(table, name) for each in self.unused)

    def _named(self, wanted: Choice, flag: str) -> Place | None:
        if wanted is None or wanted is False:
            return None
        if not self.tables:
            raise ValueError(f"{flag} names a column of the node table, which --nodes must give")
        having = (t for t in self.tables if columns.matches(t.frame.columns.tolist(), wanted))
        table = next(having, self.tables[0])
        place = Place(table, columns.find_column(table, wanted, flag))
        if any(place.holds(source.table, source.key) for source in self.sources):
            if flag in ("--ignore", "--name"):
                return None
            raise ValueError(
                f"{place.name!r} holds the ids of {table.name}, so it cannot be the {flag}"
            )
        return place

    def _ignored(self, edge_columns: list[str]) -> list[Place]:
        headers = [name for table in self.tables for name in table.frame]
        wanted = [
            name
            for name in self.options.ignore
            if columns.matches(headers, name) or not columns.matches(edge_columns, name)
        ]
        places = filter(None, (self._named(name, "--ignore") for name in wanted))
        return [
            each for each in places if not (self.label and self.label.holds(each.table, each.name))
        ]

    def _take_ids(self, source: NodeTable) -> pd.Series:
        table = source.table
        filled = nodes.filled_rows(table.frame)
        ids = nodes.read_ids(table.frame[source.key], table.name, filled)[filled]
        table.frame = (table.frame if filled.all() else table.frame[filled]).drop(
            columns=source.key
        )
        unused = sorted({each.name for each in self.unused if each.table is table})
        if not source.coded:
            self.account.columns.append((source.key, "ids"))
        self.account.columns += [(name, "ignored, as asked") for name in unused]
        # Repeated rows may disagree in a column that nothing reads.
        read = {each.name for each in (self.kind, self.caption) if each and each.table is table}
        table.frame = table.frame.drop(columns=[name for name in unused if name not in read])
        return ids

    def _guess_label(self) -> Place | None:
        for table in self.tables:
            others = (self.kind, self.caption, *self.unused)
            taken = {
                columns.CAPTION,
                *(each.name for each in others if each and each.table is table),
            }
            if (name := guess_label(table, taken)) is not None:
                return Place(table, name)
        return None

    def _clean_labels(self, label: Place) -> None:
        self.whole_classes = label.cells.dtype.kind in "iuf"
        cleaned = clean_labels(label.cells, self.options.unknown, self.account)
        label.table.frame = label.table.frame.copy(deep=False)
        label.table.frame[label.name] = cleaned
        self.account.columns.append((label.name, "labels"))

    def _per_node(self, place: Place) -> np.ndarray:
        values = np.full(self.num_nodes, "", object)
        values[self.rows(place.table)] = columns.as_text(place.cells).to_numpy()
        return values

    def _usual(self, usual: tuple[str, ...]) -> list[Place]:
        return [
            Place(table, name)
            for table in self.tables
            for name in columns.usual_columns(table.frame.columns.tolist(), usual)
            if not (self.label and columns.matches([name], self.label.name))
        ]

    def _usual_kind(self, pairs: np.ndarray) -> Place | None:
        for place in self._usual(columns.NODE_TYPES + columns.MAYBE_NODE_TYPES):
            kinds = self._per_node(place)
            if not all(kinds) or not 1 < len(set(kinds)) <= LIMITS["node types"]:
                continue
            if columns.spellings(place.name) & set(columns.NODE_TYPES) or separates_ends(
                kinds, pairs
            ):
                return place
        return None

    def _usual_name(self) -> Place | None:
        headers = [
            form for t in self.tables for name in t.frame for form in columns.spellings(name)
        ]
        qualified = sorted({form for form in headers if form.endswith("name")} - set(columns.NAMES))
        for place in self._usual((*columns.NAMES, *qualified)):
            given = [name for name in columns.as_text(place.cells) if name]
            varied = len(set(given)) > max(LEAST_DISTINCT_NAMES * len(place.cells), 1)
            if varied and not all(map(NUMBER.fullmatch, given[:SAMPLE_VALUES])):
                return place
        return None
