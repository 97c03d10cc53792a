// All that the reader has set. Every part of the page is drawn from it, and the browser's Back brings it back.
const NO_FILTER = { search: "", class: "all", filter: "all" };
const WHOLE_VIEW = { zoom: 1, x: 0.5, y: 0.5 };
// `chosen` is a node, or a pair with the list and row that it came from. It is the entry `step` of the `trail`
// of choices since the panel opened, and `origin` is the place in a table where that began.
const NO_CHOICE = { chosen: null, trail: [], step: -1, origin: null };
const FRESH = { ...NO_FILTER, ...NO_CHOICE, order: "file", colouring: "class", pages: {}, view: WHOLE_VIEW };
const saved = () => history.state?.stamp === data.stamp && history.state.state;
const state = { ...FRESH, ...saved() };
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

// Update in a new entry of the browser's history.
function visit(changes) {
  save();
  history.pushState(null, "");
  update(changes);
}

// An entry that a link within the page has just made holds nothing yet.
addEventListener("popstate", () => (saved() ? update(saved()) : save()));
