// The panel beside the drawing: why the chosen node has its label, and its neighbours.
const MOST_NEIGHBOURS = 200, CLASSES_NAMED = 3, LEAST_EFFECT = 0.005;
const paragraph = (...parts) => element("p", {}, ...parts);
const subheading = (text) => element("h4", {}, text);

const buttonsOf = (list) => [...document.querySelectorAll(`[data-list="${list}"] .node`)];

// Where the keyboard goes back to when the panel is closed. A step within the panel keeps it.
function originOf(button) {
  if (byId("details").contains(button)) return state.origin;
  const list = button?.closest("[data-list]").dataset.list;
  return list ? { list, at: buttonsOf(list).indexOf(button) } : null;
}

function choose(chosen, button = null) {
  update({ chosen, origin: originOf(button), ...(button && { view: viewAround(chosen) }) });
  byId("stage").scrollIntoView({ block: byId("stage").offsetHeight > innerHeight ? "start" : "nearest" });
  if (button) byId("details").focus({ preventScroll: true });
}

function closeDetails() {
  const { origin } = state;
  update({ chosen: null, origin: null });
  ((origin && buttonsOf(origin.list)[origin.at]) ?? byId("canvas")).focus();
}

function story(node) {
  const label = nodes.label[node], given = nodes.given[node];
  if (label < 0) return [paragraph("Not classified: no node of its kind has a label.")];
  const answer = paragraph("Predicted ", classTag(label), `, ${percent(nodes.confidence[node])} confident. Next comes `,
    classTag(nodes.second[node]), ` at ${percent(nodes.secondChance[node])}.`);
  if (given < 0) return [answer];
  const yours = ["You labelled it ", classTag(given)];
  if (nodes.doubt[node] < 0) return [paragraph(...yours, ". A class's only label cannot be checked."), answer];
  const hidden = `With that label hidden and all classes taken as equally common, the other evidence gives it ${percent(1 - nodes.doubt[node])}`;
  if (!isDoubted(node)) return [paragraph(...yours, `. ${hidden}.`), answer];
  const doubt = element("p", { className: "warning" }, ...yours, `, and that is doubted at ${percent(nodes.doubt[node])}. `,
    `${hidden}, and the best other class is `, classTag(nodes.alternative[node]), ".");
  return [doubt, leansOnDoubt(node) ? paragraph("The fit keeps your label, having seen it. Check it.") : answer];
}

// The neighbours' commonest classes, in one line that stands above the longer sections.
function company(node) {
  const sizes = new Map();
  for (const { other } of linksOf(node)) sizes.set(nodes.label[other], (sizes.get(nodes.label[other]) ?? 0) + 1);
  const commonest = [...sizes].filter(([code]) => code >= 0).sort((a, b) => b[1] - a[1]).slice(0, CLASSES_NAMED);
  const parts = commonest.flatMap(([code, size], at) => [at ? ", " : "", `${whole(size)} in `, classTag(code)]);
  return parts.length ? [paragraph("Its neighbours include ", ...parts, ".")] : [];
}

function expertTerms(node) {
  const { expertNames, experts, effects } = data.reasons;
  const sizes = rowOf(effects, node), largest = Math.max(...sizes.map(Math.abs), 1);
  const terms = rowOf(experts, node).map((expert, at) => ({ name: expertNames[expert], size: sizes[at] }));
  return terms.filter(({ size }) => Math.abs(size) >= LEAST_EFFECT).sort((a, b) => b.size - a.size).map(({ name, size }) => {
    const width = (50 * Math.abs(size)) / largest, colour = data.colours[(size > 0 ? nodes.label : nodes.second)[node]];
    const style = `left: ${size > 0 ? 50 : 50 - width}%; width: ${width}%; background: ${colour}`;
    return element("div", { className: "score term" }, element("span", {}, name),
      element("span", { className: "track" }, element("span", { className: "interval", style })),
      element("span", { className: "number" }, `${size > 0 ? "+" : "−"}${Math.abs(size).toFixed(2)}`));
  });
}

function why(node) {
  if (!data.reasons || nodes.label[node] < 0) return [];
  const [label, second] = [nodes.label[node], nodes.second[node]].map((code) => data.classes[code]);
  const present = (table) => rowOf(table, node).filter((entry) => entry >= 0);
  const listed = (heading, items) =>
    items.length ? [subheading(heading), element("ul", {}, ...items.map((item) => element("li", {}, item)))] : [];
  const own = nodes.given[node] < 0 ? "" : " They have seen your label.";
  return [
    subheading(`Why ${label}, and not ${second}`),
    ...expertTerms(node),
    paragraph(aside(`The largest terms in the log odds.${own}`)),
    ...listed("Labelled nodes that pull hardest", present(data.reasons.labels).map((other) => nodeButton(other))),
    ...listed(`Its features most typical of ${label}`, present(data.reasons.columns).map((at) => data.reasons.phrases[at])),
  ];
}

function neighbours(node) {
  const links = linksOf(node).slice(0, MOST_NEIGHBOURS), degree = nodes.degree[node];
  if (!degree) return [subheading("No neighbours")];
  const arrow = (side) => (data.directed ? ["→ ", "← "][side] : "");
  const columns = [
    { heading: "Node", cell: ({ other, side }) => element("span", {}, arrow(side), nodeButton(other)) },
    { heading: "Predicted", cell: ({ other }) => classTag(nodes.label[other]) },
    edges.attention && { heading: "Attention", className: "number", cell: ({ attention }) => percent(attention) },
    data.judgesEdges && { heading: "Real", className: "number",
      cell: ({ edge }) => element("span", { className: isSpurious(edge) ? "doubted" : "" }, percent(edges.real[edge])) },
  ].filter(Boolean);
  return [
    subheading(`Neighbours (${links.length < degree ? `${whole(links.length)} of ` : ""}${whole(degree)})`),
    element("table", { id: "neighbours" }, element("thead", {}, headingRow(columns)),
      element("tbody", {}, ...links.map((link) => tableRow(columns, link)))),
  ];
}

function pairStory({ list, row }) {
  const { source, target, p_real: real, p_missing: missing } = data.lists[list];
  const end = (node) => [nodeButton(node), " (", classTag(nodes.label[node]), ")"];
  const meaning = missing ? `is not in your graph. It is missing with probability ${percent(missing[row])}.`
    : `${data.judgesEdges ? "is real" : "is drawn"} with probability ${percent(real[row])}.`;
  return element("p", { className: "pair" }, "The edge from ", ...end(source[row]), " to ", ...end(target[row]), ` ${meaning}`);
}

watch(["chosen"], () => {
  const { chosen } = state, panel = byId("details");
  panel.scrollTop = 0;
  if (!chosen) return panel.replaceChildren(paragraph(aside("Choose a node, in the drawing or in any table, to see why it has its label.")));
  panel.replaceChildren(
    element("button", { id: "close", onclick: closeDetails }, state.origin ? "Back to the list" : "Close"),
    element("h3", {}, ...nodeTitle(chosen.node)),
    ...(chosen.list ? [pairStory(chosen)] : []),
    ...story(chosen.node), ...company(chosen.node), ...why(chosen.node), ...neighbours(chosen.node));
});
byId("details").onkeydown = (event) => {
  if (event.key === "Escape") closeDetails();
};
