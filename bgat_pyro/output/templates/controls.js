// The search box, the menus and Reset, kept in step with the state.
const narrow = (changes) => update({ ...changes, pages: { ...state.pages, predictions: 0 } });

for (const key of [...FINDING, "colouring"]) {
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
  };
}

// The drawing is far from the search box, so it says for itself why nodes are faded.
watch(FINDING, () => {
  const causes = [
    state.search.trim() && `the search “${state.search.trim()}”`,
    state.class !== "all" && `the class ${data.classes[state.class]}`,
    state.filter !== "all" && byId("filter").selectedOptions[0].text,
  ].filter(Boolean);
  byId("narrowed").hidden = !causes.length;
  byId("narrowed").firstChild.textContent =
    `${whole(found.length)} of ${whole(everyNode.length)} nodes match ${causes.join(" and ")}. The rest are faded.`;
});
byId("narrowed").lastChild.onclick = () => {
  narrow(NO_FILTER);
  canvas.focus();
};
