// The paged tables: all the nodes, and each list of nodes or of pairs.
const NODES_PAGE = 20, LIST_PAGE = 10, SHORT_NAME = 8;
const NODE_HEADINGS = { id: "Node", source: data.directed ? "From" : "Between", target: data.directed ? "To" : "And" };
const NUMBER_HEADINGS = {
  doubt: "Doubt", confidence: "Confidence", p_real: "Real", p_missing: "Chance",
  probability: "Chance", expected_precision: "Precision", expected_recall: "Recall",
};

// A table's row wraps before an id does, so the column of nodes is as wide as the longest.
const longest = (texts) => texts.reduce((most, text) => Math.max(most, text.length), 0);
const nodeLetters = Math.min(36, longest(data.ids) + Math.min(24, longest(data.names ?? [])));
document.body.style.setProperty("--node-width", `${1 + 0.58 * nodeLetters}em`);
document.body.classList.toggle("long-names", nodeLetters > SHORT_NAME);

function listColumns(name) {
  const list = data.lists[name];
  const among = (headings, className, cell) => Object.keys(headings).filter((key) => key in list)
    .map((key) => ({ heading: headings[key], className, cell: (row) => cell(list[key][row], row, key) }));
  const target = (node, row, key) =>
    key === "id" ? { node } : { node, other: list[key === "source" ? "target" : "source"][row], list: name, row };
  return [
    ...among(NODE_HEADINGS, "who", (node, row, key) => nodeButton(node, target(node, row, key))),
    ...PAGE.listColumns(name),
    ...among(NUMBER_HEADINGS, "number", percent),
  ];
}

function pagedTable(box, columns, size, items) {
  const name = box.dataset.list, [previous, next] = box.querySelectorAll("[data-step]");
  const page = () => state.pages[name] ?? 0;
  box.querySelector("thead").append(headingRow(columns));
  for (const button of [previous, next]) {
    // A disabled button would drop the keyboard's focus on the last page.
    button.onclick = () => {
      if (button.ariaDisabled !== "true") update({ pages: { ...state.pages, [name]: page() + Number(button.dataset.step) } });
    };
  }
  watch([...FINDING, "pages"], () => {
    const first = page() * size, total = items().length, shown = items().slice(first, first + size);
    box.querySelector("tbody").replaceChildren(...shown.map((item) => tableRow(columns, item)));
    box.querySelector(".count").textContent =
      total ? `${whole(first + 1)}–${whole(first + shown.length)} of ${whole(total)}` : "No node matches.";
    previous.ariaDisabled = first === 0;
    next.ariaDisabled = first + size >= total;
  });
}

for (const box of document.querySelectorAll("[data-list]")) {
  const name = box.dataset.list;
  if (name === "nodes") {
    pagedTable(box, [{ heading: "Node", className: "who", cell: (node) => nodeButton(node) }, ...PAGE.nodeColumns], NODES_PAGE, () => found);
  } else {
    const rows = [...Object.values(data.lists[name])[0].keys()];
    pagedTable(box, listColumns(name), LIST_PAGE, () => rows);
  }
}
