"""`Reports`: several measurements of one network, as the user gives them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bgat_pyro.graph.parts import PER_NODE, Parts
from bgat_pyro.graph.reports_index import ALL, EITHER, LISTED, SOURCE, TARGET, IndexedReports
from bgat_pyro.limits import check_limit

ENDS, CHANCE = ["source", "target"], ["source", "target", "layer", "reporter"]
STRENGTHS = ("weight", "strength", "value")

MOST_LAYERS = 1_000

CUT_ODDS = 1e-3
"""If chance alone would so rarely leave all outsiders unnamed, they could not be named."""


class Reports:
    """Who or what reported each pair. Give it to `Graph` in place of the edges.

    Parameters
    ----------
    frame
        A DataFrame with the node ids ``source`` and ``target``. It may have ``layer`` (a question,
        a screen, a day), ``reporter`` (who said so), ``reported`` (0 or 1) and a strength, called
        ``weight``, ``strength`` or ``value``. With ``reported``, the rows are all the chances that
        there were. Without it every row is a yes, and whatever else was asked is a no.
    asked
        What a layer covered, by default everyone: node ids, or (M, 2) pairs of them, or a mapping
        from layer to either. Where people report their own ties, the ids are the respondents.
    directed
        Whether the ties have a direction. If not, both ends may still report one tie.

    Examples
    --------
    >>> from bgat_pyro import Graph
    >>> rows = pd.DataFrame({"source": ["a", "b", "a"], "target": ["b", "a", "c"]})
    >>> Graph(Reports(rows.assign(reporter=rows.source))).reports.count([0, 0], [1, 2])
    (array([2, 1]), array([2, 2]))
    """

    def __init__(self, frame: pd.DataFrame, asked: Any = None, directed: bool = False) -> None:
        self.frame, self.directed = _checked(frame), bool(directed)
        self._listed = "reported" in frame
        if self._listed and asked is not None:
            raise ValueError("with the column reported, the rows say what was asked: drop asked=")
        layers = self.frame["layer"].unique().tolist()
        if len(layers) > MOST_LAYERS:
            raise ValueError(f"there are {len(layers):,} layers; the limit is {MOST_LAYERS:,}")
        asked = asked if isinstance(asked, Mapping) else dict.fromkeys(layers, asked)
        if strange := [name for name in asked if name not in layers]:
            raise ValueError(f"asked names the layer {strange[0]!r}, but the layers are {layers}")
        self.asked = {name: _listing(each) for name, each in asked.items() if each is not None}
        by_layer = self.frame.groupby("layer", sort=False)
        self._layers = {name: self._merged(rows) for name, rows in by_layer}

    def __str__(self) -> str:
        yes, layers = self.frame["reported"].sum(), len(self._layers)
        return f"{yes:,} reports in {layers:,} layer{'s' * (layers != 1)}"

    def unpacked(self, parts: Parts) -> Parts:
        """Return the arguments of `Graph` with ids, and each pair that got a yes as an edge."""
        ids = self._own_ids(parts) if parts.ids is None else parts.ids
        index = pd.Index(ids, tupleize_cols=False).unique()
        ends = _positions(self.frame, index)[self.frame["reported"].to_numpy()]
        return replace(parts, edges=ends, ids=ids)

    def indexed(self, ids: pd.Index, directed: bool) -> IndexedReports:
        """Return the reports by row position, for a graph with these `ids`."""
        if directed and not self.directed:
            raise ValueError("a directed graph needs Reports(..., directed=True)")
        layers = {name: self._layer(name, rows, ids) for name, rows in self._layers.items()}
        return IndexedReports.of(layers, len(ids), self.directed)

    def _own_ids(self, parts: Parts) -> pd.Index:
        """Take whole numbers for row positions, and otherwise name the nodes in order of use."""
        given = [getattr(parts, name) for name in PER_NODE]
        given = [each for each in given if each is not None and each is not False]
        keyed = [each for each in given if isinstance(each, pd.Series | pd.DataFrame | Mapping)]
        names = [each.index if hasattr(each, "index") else list(each) for each in keyed]
        names += [each.to_numpy().ravel() for each in (self.frame[ENDS], *self.asked.values())]
        found = pd.Index([name for each in names for name in pd.Index(each).unique()]).unique()
        sizes = [np.shape(each)[0] for each in given if not any(each is k for k in keyed)]
        whole = found.dtype.kind in "iu" and found.min() >= 0
        if whole and (sizes or found.max() < 2 * len(found)):
            return pd.RangeIndex(sizes[0] if sizes else found.max() + 1)
        if sizes:
            raise ValueError("the reports name their nodes, so give ids= for the order of the rows")
        return found

    def _merged(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return one layer with a row for each chance, turned to start at its reporter if any."""
        if not self.directed:
            codes = pd.factorize(rows[ENDS].to_numpy().ravel())[0].reshape(-1, 2)
            turn = _is(rows, "target") | (~_is(rows, "source") & (codes[:, 0] > codes[:, 1]))
            source, target = rows["source"], rows["target"]
            rows = rows.assign(source=source.mask(turn, target), target=target.mask(turn, source))
        alike = rows.groupby(CHANCE, dropna=False, sort=False)
        differs = alike["reported"].transform("first") != rows["reported"]
        advice = "if they are separate reports, tell them apart by layer or reporter"
        _refuse(rows, differs, f"contradicts an earlier row on {{source}} and {{target}}: {advice}")
        return rows.assign(strength=alike["strength"].transform("max"))[alike.cumcount() == 0]

    def _layer(self, name: Any, rows: pd.DataFrame, ids: pd.Index) -> tuple[Any, ...]:
        """Return a layer's rows by position, its reporters' nodes, its scope and its cover."""
        scope, asked = self._scope(rows, ids), self.asked.get(name)
        chosen = np.ones(len(ids), bool)
        if asked is not None and (unknown := asked.stack().pipe(lambda s: s[~s.isin(ids)])).size:
            raise ValueError(f"asked names {unknown.tolist()[0]!r}, which is no node")
        if asked is not None and asked.shape[1] == 1:
            chosen = ids.isin(asked[0])
        elif asked is not None:
            rows = self._with_silences(rows, asked.set_axis(ENDS, axis=1), scope)
        ends = _positions(rows, ids)
        reporters = pd.Series(-1, rows["reporter"].unique())
        covered = chosen
        if scope != ALL:
            own = ids.get_indexer(pd.Index(rows["reporter"]))
            _refuse(rows, ~chosen[own], "has the reporter {reporter}, who was not asked")
            reporters = pd.Series(np.flatnonzero(chosen), ids[chosen])
            cut = chosen[ends].all() and chosen.mean() ** len(rows) < CUT_ODDS
            covered = chosen | (not cut)
        _refuse(rows, ~covered[ends].all(1), "reports {source} and {target}, which was not asked")
        if self._listed or (asked is not None and asked.shape[1] == 2):
            reporters, scope = reporters[reporters.index.isin(rows["reporter"])], LISTED
        rows = rows.assign(source=ends[:, 0], target=ends[:, 1])
        return rows[ends[:, 0] != ends[:, 1]], reporters, scope, covered

    def _scope(self, rows: pd.DataFrame, ids: pd.Index) -> int:
        """Return which pairs a layer's reporters speak of: their own, or all."""
        source, target = _is(rows, "source"), _is(rows, "target")
        own, known = source | target, rows["reporter"].isin(ids)
        if own.mean() >= 1 / 2 or known.mean() > 9 / 10:
            _refuse(rows, rows["reporter"].isna(), "has no reporter, unlike most of its layer")
            _refuse(rows, ~known, "has the unknown reporter {reporter}")
        if own.mean() > 3 / 4 and not self._listed:
            fault = "has the reporter {reporter}, who is neither end, unlike most of its layer"
            _refuse(rows, ~own, f"{fault}: a column reported can say who was asked what")
        return SOURCE if source.all() else TARGET if target.all() else EITHER if own.all() else ALL

    def _with_silences(self, rows: pd.DataFrame, pairs: pd.DataFrame, scope: int) -> pd.DataFrame:
        """Add a no for each chance that `pairs` gave and `rows` did not take."""
        if scope == ALL:
            chances = pairs.merge(rows[["reporter"]].drop_duplicates(), how="cross")
        else:
            ends = ENDS if scope == EITHER or not self.directed else [ENDS[scope == TARGET]]
            chances = pd.concat([pairs.assign(reporter=pairs[end]) for end in ends])
        chances = chances.assign(layer=rows["layer"].iloc[0], reported=True, strength=np.nan)
        both = self._merged(pd.concat([rows, chances], ignore_index=True))
        offered = self._merged(pd.concat([chances, rows], ignore_index=True))
        extra = offered.index[offered.index >= len(chances)] - len(chances)
        fault = "reports {source} and {target}, which was not asked"
        _refuse(rows, np.isin(np.arange(len(rows)), extra), fault)
        return both.assign(reported=both.index < len(rows))


def _checked(frame: Any) -> pd.DataFrame:
    """Return the columns that matter, all present, without the rows that hold no answer."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"reports must be a DataFrame, not {type(frame).__name__}")
    if not set(ENDS) <= set(frame.columns):
        raise ValueError(f"reports need the columns source and target, not {list(frame.columns)}")
    check_limit("edges", len(frame), "the table of reports")
    strength = next((frame[name] for name in STRENGTHS if name in frame), np.nan)
    absent = {"layer": "reports", "reporter": None, "reported": True}
    rows = frame.assign(**{k: v for k, v in absent.items() if k not in frame}, strength=strength)
    rows = rows.loc[rows["reported"].notna(), [*CHANCE, "reported", "strength"]]
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), object))
    for name in (*ENDS, "layer"):
        _refuse(rows, rows[name].isna() | rows[name].isin([""]), f"has no {name}")
    _refuse(rows, ~rows["reported"].isin([0, 1]), "has {reported} for reported, not 0 or 1")
    number = pd.to_numeric(rows["strength"], errors="coerce").astype(float)
    _refuse(rows, rows["strength"].notna() & ~np.isfinite(number), "has the strength {strength}")
    if "reported" not in frame and set(number.unique()) == {0, 1}:
        raise ValueError("the strengths are all 0 or 1: if 0 means no, call that column reported")
    nobody = rows["reporter"].isna() | rows["reporter"].isin(["", -1])
    reporter = rows["reporter"].astype(object).mask(nobody, np.nan)
    yes = rows["reported"].astype(bool)
    rows = rows.assign(reporter=reporter, reported=yes, strength=number.where(yes))
    if not (yes & (rows["source"] != rows["target"])).any():
        raise ValueError("no row reports a tie between two nodes")
    return rows


def _listing(asked: Any) -> pd.DataFrame:
    if not pd.api.types.is_list_like(asked):
        raise TypeError(f"asked must list node ids or pairs of them, not {asked!r}")
    table = pd.DataFrame(asked.to_numpy() if isinstance(asked, pd.DataFrame) else list(asked))
    if table.shape[1] not in (1, 2):
        raise ValueError(f"asked must list node ids or pairs of them, not shape {table.shape}")
    return table


def _is(rows: pd.DataFrame, end: str) -> np.ndarray:
    return rows["reporter"].to_numpy(object) == rows[end].to_numpy(object)


def _positions(rows: pd.DataFrame, ids: pd.Index) -> np.ndarray:
    ends = np.column_stack([ids.get_indexer(pd.Index(rows[end])) for end in ENDS])
    for end, found in zip(ENDS, ends.T, strict=True):
        _refuse(rows, found < 0, f"has the {end} {{{end}}}, which is no node")
    return ends


def _refuse(rows: pd.DataFrame, wrong: Any, fault: str) -> None:
    """Name the first row that is `wrong` by its index. `fault` may quote its cells."""
    if np.any(wrong):
        row = rows[np.asarray(wrong)].head(1)
        cells = {name: repr(column.tolist()[0]) for name, column in row.items()}
        raise ValueError(f"row {row.index[0]} {fault.format(**cells)}")
