// The search box, the menus and Reset, kept in step with the state.
const narrow = (changes) => update({ ...changes, pages: { ...state.pages, nodes: 0 } });

for (const key of [...FINDING, "colouring"].filter(byId)) {
  const control = byId(key);
  control.oninput = () => (key === "colouring" ? update : narrow)({ [key]: control.value });
  watch([key], () => {
    if (control.value !== state[key]) control.value = state[key];
  });
}
byId("reset").onclick = byId("clear").onclick = () => update(FRESH);

for (const button of document.querySelectorAll("[data-class]")) {
  button.onclick = () => {
    narrow({ ...NO_FILTER, class: button.dataset.class });
    byId("predictions").scrollIntoView();
    byId("class").focus();
    justMoved = true;
  };
}

// A line with a button, which shows while it has `words`.
function notice(id, words, changes, focused) {
  watch(FINDING, () => (byId(id).hidden = !(byId(id).firstChild.textContent = words())));
  byId(id).lastChild.onclick = () => {
    narrow(changes);
    focused.focus();
  };
}

// The drawing is far from the search box, so it says for itself why nodes are faded.
notice("narrowed", () => {
  const causes = [
    state.search.trim() && `the search “${state.search.trim()}”`,
    state.class !== "all" && !beyond.shown && `the class ${data.classes[state.class]}`,
    state.filter !== "all" && !beyond.shown && byId("filter").selectedOptions[0].text,
  ].filter(Boolean);
  return causes.length ? `${whole(found.length)} of ${whole(everyNode.length)} nodes match ${causes.join(" and ")}. The rest are faded.` : "";
}, NO_FILTER, canvas);

notice("beyond", () => {
  const counts = Object.entries(beyond).filter(([, size]) => size).map(([what, size]) => `${whole(size)} ${what}`);
  return counts.length ? `Matches outside the filter: ${counts.join(", ")}.` : "";
}, { class: "all", filter: "all" }, byId("search"));
