// What is particular to the report of a reconstruction: why a pair is tied, and which ties a node may lack.
const NODE = "#0072b2", MOST_SHOWN = 10;
const missing = data.lists.missing_edges, missingRows = [...missing.source.keys()];

function sharedNeighbours(node, other) {
  const theirs = new Set(linksOf(other).map((link) => link.other));
  return [...new Set(linksOf(node).map((link) => link.other))].filter((each) => theirs.has(each))
    .sort((a, b) => nodes.degree[a] - nodes.degree[b]);
}

// The strongest term for a missing tie, or against a doubted one, leaving out the one that all pairs share.
function mainReason(list, row) {
  const sign = list === "missing_edges" ? 1 : -1;
  const terms = data.reasons[list][row]?.terms.filter(([name, size]) => name !== data.commonTerm && sign * size > 0) ?? [];
  return terms.sort((a, b) => sign * (b[1] - a[1]))[0]?.[0] ?? "–";
}

function whyPair({ node, other, list, row }) {
  const reason = data.reasons[list][row], shared = sharedNeighbours(node, other);
  const bars = reason && termBars(reason.terms, reason.total, "In all, for a tie", [MISSING, SPURIOUS]);
  return [
    ...(bars ? [subheading("Why"), ...bars, paragraph(aside("In log odds: 0 is even, and 2.2 is nine to one."))] : []),
    ...(shared.length ? [] : [subheading("No shared neighbours")]),
    ...listed(`Shared neighbours (${whole(shared.length)})`, shared.slice(0, MOST_SHOWN).map((each) => nodeButton(each))),
  ];
}

function lacking(node) {
  const rows = missingRows.filter((row) => missing.source[row] === node || missing.target[row] === node);
  return listed("Ties that it may lack", rows.slice(0, MOST_SHOWN).map((row) => {
    const other = missing.source[row] + missing.target[row] - node;
    const button = nodeButton(other, { node, other, list: "missing_edges", row });
    return element("span", {}, arrow(Number(missing.target[row] === node)), button, " ", aside(percent(missing.p_missing[row])));
  }));
}

const counted = (heading, values) => ({ heading, className: "number", cell: (node) => whole(values[node]) });

const PAGE = {
  prompt: "Choose a node, in the drawing or in any table, to see its edges and the ties that it may lack.",
  filters: { missing: (node) => nodes.missing_edges[node] > 0, doubted: (node) => nodes.doubted_edges[node] > 0 },
  sortKey: nodes.degree,
  nodeColumns: [counted("Edges", nodes.degree), counted("Doubted", nodes.doubted_edges), counted("May lack", nodes.missing_edges)],
  listColumns: (list) => [{ heading: list === "missing_edges" ? "Most for it" : "Most against it", className: "reason", cell: (row) => mainReason(list, row) }],
  neighbourColumns: [],
  story: (chosen) => [...(chosen.list ? whyPair(chosen) : []), ...lacking(chosen.node)],
  colour: () => NODE,
  strength: () => 0.85,
  isRinged: () => false,
  dashed: missingRows.filter((row) => missing.p_missing[row] > 0.5).slice(0, data.drawnEdges / 10).map((row) => [missing.source[row], missing.target[row]]),
  legend: () => [[dot(EDGE, "dash"), "edge"]],
  caption: () => "Linked nodes are drawn close together.",
};
