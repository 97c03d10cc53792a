// The paged tables: the predictions, and each list of doubts.
const PREDICTIONS_PAGE = 20, LIST_PAGE = 10;

function confidenceCell(node) {
  if (!leansOnDoubt(node)) return percent(nodes.confidence[node]);
  return element("span", { className: "doubted" }, `doubted ${percent(nodes.doubt[node])}`);
}

function runnerUpCell(node) {
  if (leansOnDoubt(node)) return classTag(nodes.alternative[node]);
  if (nodes.second[node] < 0) return "–";
  return element("span", {}, classTag(nodes.second[node]), " ", aside(percent(nodes.secondChance[node])));
}

function givenCell(node) {
  const text = data.classes[nodes.given[node]] ?? "";
  return isDoubted(node) ? element("span", { className: "doubted" }, `${text}?`) : text;
}

const PREDICTION_COLUMNS = [
  { heading: "Node", cell: (node) => nodeButton(node) },
  { heading: "Predicted", cell: (node) => (nodes.label[node] < 0 ? aside("not classified") : classTag(nodes.label[node])) },
  { heading: "Confidence", className: "number", cell: confidenceCell },
  { heading: "Runner-up", className: "wide", cell: runnerUpCell },
  { heading: "Given", cell: givenCell },
];

const NODE_HEADINGS = { id: "Node", source: "From", target: "To" };
const CLASS_HEADINGS = { given_label: "Given", alternative: "Best other", earlier_label: "Was", label: "Predicted" };
const NUMBER_HEADINGS = {
  doubt: "Doubt", confidence: "Confidence", p_real: data.judgesEdges ? "Real" : "Drawn", p_missing: "Missing",
  probability: "Chance", expected_precision: "Precision", expected_recall: "Recall",
};

function listColumns(name) {
  const list = data.lists[name];
  const among = (headings, className, cell) => Object.keys(headings).filter((key) => key in list)
    .map((key) => ({ heading: headings[key], className, cell: (row) => cell(list[key][row], row, key) }));
  const target = (node, row, key) =>
    key === "id" ? { node } : { node, other: list[key === "source" ? "target" : "source"][row], list: name, row };
  return [
    ...among(NODE_HEADINGS, "", (node, row, key) => nodeButton(node, target(node, row, key))),
    ...among(CLASS_HEADINGS, "", classTag),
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
  if (name === "predictions") {
    pagedTable(box, PREDICTION_COLUMNS, PREDICTIONS_PAGE, () => found);
  } else {
    const rows = [...Object.values(data.lists[name])[0].keys()];
    pagedTable(box, listColumns(name), LIST_PAGE, () => rows);
  }
}
