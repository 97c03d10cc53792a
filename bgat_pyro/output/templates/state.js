// All that the reader has set. Every part of the page is drawn from it, and Back brings it back.
const NO_FILTER = { search: "", class: "all", filter: "all" };
const WHOLE_VIEW = { zoom: 1, x: 0.5, y: 0.5 };
// `chosen` is a node, or a pair with the list and row that it came from. `origin` is the button that chose it.
const FRESH = { ...NO_FILTER, order: "file", colouring: "class", pages: {}, chosen: null, origin: null, view: WHOLE_VIEW };
const state = { ...FRESH, ...(history.state?.stamp === data.stamp && history.state.state) };
const watchers = [];

// Call `show` now, and whenever one of these keys of the state changes.
function watch(keys, show) {
  watchers.push({ keys, show });
  show();
}

// Browsers limit how often history may be written, and a drag changes the view at every frame.
const SAVE_DELAY = 300;
let saving = 0;
const save = () => history.replaceState({ stamp: data.stamp, state }, "");

function update(changes) {
  Object.assign(state, changes);
  for (const { keys, show } of watchers) if (keys.some((key) => key in changes)) show();
  clearTimeout(saving);
  if (Object.keys(changes).join() === "view") saving = setTimeout(save, SAVE_DELAY);
  else save();
}
addEventListener("hashchange", save);

const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const searchable = everyNode.map((node) => plain(`\n${data.ids[node]}\n${nameOf(node)}\n`));
const FILTERS = {
  all: () => true,
  new: (node) => nodes.given[node] < 0 && nodes.label[node] >= 0,
  given: (node) => nodes.given[node] >= 0,
  doubted: isDoubted,
};
const FINDING = [...Object.keys(NO_FILTER), "order"];

// The nodes that pass the search and the filters, exact matches first.
let found = everyNode;
watch(FINDING, () => {
  const wanted = plain(state.search.trim());
  const sign = { file: 0, up: 1, down: -1 }[state.order];
  const exact = (node) => wanted !== "" && searchable[node].includes(`\n${wanted}\n`);
  const last = (node) => sign !== 0 && nodes.label[node] < 0;
  found = everyNode
    .filter((node) => FILTERS[state.filter](node) && searchable[node].includes(wanted))
    .filter((node) => state.class === "all" || nodes.label[node] === Number(state.class))
    .sort((a, b) => exact(b) - exact(a) || last(a) - last(b) || sign * (sureness(a) - sureness(b)));
});
