// What is particular to the report of a fit: classes, confidence, and why a node has its label.
const CLASSES_NAMED = 3, UNCLASSIFIED = "#b9c0cc";
// Blues, so that red only ever marks a doubt about your input.
const BANDS = [[0.9, "#c6dbef", "90% confident or more"], [0.75, "#82badb", "75–90%"], [0.5, "#3585c0", "50–75%"], [0, "#08255b", "under 50%"]];

const isDoubted = (node) => nodes.doubt[node] >= 0;
const classTag = (code) => (code < 0 ? "–" : element("span", { className: "tag" }, dot(data.colours[code]), data.classes[code]));

function runnerUpCell(node) {
  if (nodes.second[node] < 0) return "–";
  return element("span", {}, classTag(nodes.second[node]), " ", aside(percent(nodes.secondChance[node])));
}

function givenCell(node) {
  const text = data.classes[nodes.given[node]] ?? "";
  return isDoubted(node) ? element("span", { className: "doubted" }, `${text} (doubted)`) : text;
}

function answer(node) {
  const label = nodes.label[node], given = nodes.given[node];
  if (label < 0) return [paragraph("Not classified: no node of its kind has a label.")];
  const predicted = paragraph("Predicted ", classTag(label), `, ${percent(nodes.confidence[node])} confident. The runner-up is `,
    classTag(nodes.second[node]), ` at ${percent(nodes.secondChance[node])}.`);
  if (given < 0) return [predicted];
  const yours = ["You labelled it ", classTag(given)];
  if (!isDoubted(node)) return [paragraph(...yours, ", and the fit has seen that."), predicted];
  return [element("p", { className: "warning" }, ...yours, `, and that is doubted at ${percent(nodes.doubt[node])}: `,
    "with your label hidden, the other evidence speaks against it. The figures below have seen your label."), predicted];
}

// The neighbours' commonest classes, in one line that stands above the longer sections.
function company(node) {
  const sizes = new Map();
  for (const { other } of linksOf(node)) sizes.set(nodes.label[other], (sizes.get(nodes.label[other]) ?? 0) + 1);
  const commonest = [...sizes].filter(([code]) => code >= 0).sort((a, b) => b[1] - a[1]).slice(0, CLASSES_NAMED);
  const parts = commonest.flatMap(([code, size], at) => [at ? ", " : "", `${whole(size)} in `, classTag(code)]);
  return parts.length ? [paragraph("Its neighbours include ", ...parts, ".")] : [];
}

function why(node) {
  if (!data.reasons || nodes.label[node] < 0) return [];
  const { termNames, terms, effects, totals, labels, phrases, columns } = data.reasons;
  const pair = [nodes.label[node], nodes.second[node]], [label, second] = pair.map((code) => data.classes[code]);
  const present = (table) => rowOf(table, node).filter((entry) => entry >= 0);
  // The fit keeps terms against its own runner-up only.
  const named = nodes.hasTerms[node] ? rowOf(terms, node).map((term, at) => [termNames[term], rowOf(effects, node)[at]]) : [];
  const bars = termBars(named, totals[node], `In all, for ${label}`, pair.map((code) => data.colours[code]));
  return [
    ...(named.length ? [subheading(`Why ${label}, and not ${second}`), ...bars, paragraph(aside("In log odds: 0 is even, and 2.2 is nine to one."))] : []),
    ...listed("Labelled nodes that pull hardest", present(labels).map((other) => nodeButton(other))),
    ...listed(`Its features most typical of ${label}`, present(columns).map((at) => phrases[at])),
  ];
}

function legend() {
  const sizes = data.classes.map(() => 0);
  for (const code of nodes.label) if (code >= 0) sizes[code] += 1;
  const keys = state.colouring === "class"
    ? data.classes.map((name, code) => [dot(data.colours[code]), `${name} (${whole(sizes[code])})`])
    : BANDS.map(([, colour, meaning]) => [dot(colour), meaning]);
  if (nodes.label.includes(-1)) keys.push([dot(UNCLASSIFIED), "not classified"]);
  return [...keys, [dot("none", "dot ring"), "labelled by you"]];
}

const PAGE = {
  prompt: "Choose a node, in the drawing or in any table, to see why it has its label.",
  filters: {
    new: (node) => nodes.given[node] < 0 && nodes.label[node] >= 0,
    given: (node) => nodes.given[node] >= 0,
    doubted: isDoubted,
  },
  sortKey: nodes.confidence,
  nodeColumns: [
    { heading: "Predicted", cell: (node) => (nodes.label[node] < 0 ? aside("not classified") : classTag(nodes.label[node])) },
    { heading: "Confidence", className: "number", cell: (node) => percent(nodes.confidence[node]) },
    { heading: "Runner-up", className: "wide", cell: runnerUpCell },
    { heading: "Given", cell: givenCell },
  ],
  listColumns: (name) => Object.entries({ given_label: "Given", alternative: "Likelier", earlier_label: "Was", label: "Predicted" })
    .filter(([key]) => key in data.lists[name])
    .map(([key, heading]) => ({ heading, cell: (row) => classTag(data.lists[name][key][row]) })),
  neighbourColumns: [{ heading: "Predicted", cell: ({ other }) => classTag(nodes.label[other]) }],
  story: ({ node }) => [...answer(node), ...company(node), ...why(node)],
  colour(node) {
    if (nodes.label[node] < 0) return UNCLASSIFIED;
    return state.colouring === "class" ? data.colours[nodes.label[node]] : BANDS.find(([least]) => nodes.confidence[node] >= least)[1];
  },
  strength: (node) => (state.colouring === "class" && nodes.label[node] >= 0 ? 0.2 + 0.8 * nodes.confidence[node] ** 2 : 1),
  isRinged: (node) => nodes.given[node] >= 0,
  dashed: [],
  legend,
  caption: () => `${state.colouring === "class" ? "Paler" : "Darker"} nodes are less certain. Linked nodes are drawn close together, starting from their predicted label.`,
};
