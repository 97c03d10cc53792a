// The panel beside the drawing: the chosen node or pair, and the way back from it.
const MOST_NEIGHBOURS = 200, LONGEST_TRAIL = 100;
const panel = byId("details");

// Choosing or closing moves the page, so a double click's second half would land on something else.
let justMoved = false;
for (const kind of ["mousedown", "click"]) {
  addEventListener(kind, (event) => {
    if (event.detail <= 1) justMoved = false;
    if (!justMoved) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}

// The table, its page and its filters, and the button in it. Only a choice in a table sets a new origin.
function originOf(button) {
  const list = button?.closest("[data-list]")?.dataset.list;
  const table = Object.fromEntries([...FINDING, "pages"].map((key) => [key, state[key]]));
  return list ? { list, table, value: button.value } : state.origin;
}

function choose(chosen, button = null) {
  const again = JSON.stringify(chosen) === JSON.stringify(state.chosen);
  const trail = again ? state.trail : [...state.trail.slice(0, state.step + 1), chosen].slice(-LONGEST_TRAIL);
  const changes = { chosen, trail, step: again ? state.step : trail.length - 1, origin: originOf(button) };
  visit({ ...changes, ...(button && { view: viewAround(chosen) }) });
  byId("stage").scrollIntoView({ block: byId("stage").offsetHeight > innerHeight ? "start" : "nearest" });
  if (button) panel.focus({ preventScroll: true });
  justMoved = true;
}

function closeDetails() {
  const { origin } = state;
  update({ ...NO_CHOICE, ...origin?.table });
  const buttons = origin ? [...document.querySelectorAll(`[data-list="${origin.list}"] .node`)] : [];
  (buttons.find((button) => button.value === origin.value) ?? canvas).focus();
  justMoved = true;
}

for (const [id, move] of [["back", -1], ["next", 1]]) {
  byId(id).onclick = () => {
    const step = state.step + move, chosen = state.trail[step];
    if (chosen) update({ chosen, step, view: viewAround(chosen) });
  };
  watch(["step"], () => (byId(id).ariaDisabled = !state.trail[state.step + move]));
}
byId("close").onclick = closeDetails;
panel.onkeydown = (event) => {
  if (event.key === "Escape") closeDetails();
};

function neighbours(node) {
  const links = linksOf(node).slice(0, MOST_NEIGHBOURS), degree = nodes.degree[node];
  if (!degree) return [subheading("No neighbours")];
  const columns = [
    { heading: "Node", className: "who", cell: ({ other, side }) => element("span", { className: "arrowed" }, arrow(side), nodeButton(other)) },
    ...PAGE.neighbourColumns,
    edges.attention && { heading: "Attention", className: "number", cell: ({ attention }) => percent(attention) },
    data.judgesEdges && { heading: "Real", className: "number",
      cell: ({ edge }) => element("span", { className: isSpurious(edge) ? "doubted" : "" }, percent(edges.real[edge])) },
  ].filter(Boolean);
  return [
    subheading(`Neighbours (${links.length < degree ? `${whole(links.length)} of ` : ""}${whole(degree)})`),
    ...(data.directed ? [paragraph(aside("→ is an edge to that node, and ← an edge from it."))] : []),
    element("table", { id: "neighbours", className: "nodes" }, element("thead", {}, headingRow(columns)),
      element("tbody", {}, ...links.map((link) => tableRow(columns, link)))),
  ];
}

function pairStory({ list, row }) {
  const { source, target, p_real: real, p_missing: missing } = data.lists[list];
  const meaning = missing ? `is not in your graph. It is missing with probability ${percent(missing[row])}.`
    : `is real with probability ${percent(real[row])}.`;
  const [before, between] = data.directed ? ["from", "to"] : ["between", "and"];
  return element("p", { className: "pair" }, `The edge ${before} `, nodeButton(source[row]), ` ${between} `, nodeButton(target[row]), ` ${meaning}`);
}

watch(["chosen"], () => {
  const { chosen } = state;
  panel.scrollTop = 0;
  byId("steps").hidden = !chosen;
  byId("close").textContent = state.origin ? "Back to the list" : "Close";
  if (!chosen) return byId("story").replaceChildren(paragraph(aside(PAGE.prompt)));
  byId("story").replaceChildren(element("h3", {}, ...nodeTitle(chosen.node)),
    ...(chosen.list ? [pairStory(chosen)] : []), ...PAGE.story(chosen), ...neighbours(chosen.node));
});
