"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const everyNode = data.ids.map((_, node) => node);
const className = (code) => (code < 0 ? "" : data.classes[code]);
const percent = (value) => (value > 0.995 ? ">99%" : value < 0.005 ? "<1%" : `${Math.round(100 * value)}%`);
const whole = (value) => value.toLocaleString("en");
const PAGE = 20;
const SHADES = ["#c6dbef", "#fdd49e", "#fc8d59", "#d7301f", "#7f0000"];
const shade = (node) => Math.min(4, Math.floor((1 - data.confidence[node]) * 8));
const state = { found: everyNode, page: 0, chosen: -1, zoom: 1, x: 0.5, y: 0.5 };

// Users' text only ever enters the page through text nodes.
function element(tag, text, colour) {
  const made = document.createElement(tag);
  if (colour) {
    const dot = made.appendChild(document.createElement("span"));
    dot.className = "dot";
    dot.style.background = colour;
  }
  made.append(text);
  return made;
}

const searchable = everyNode.map((node) =>
  [data.ids[node], className(data.label[node]), className(data.given[node])].join("\n").toLowerCase());

function search() {
  const wanted = byId("search").value.trim().toLowerCase();
  const filter = byId("filter").value;
  const sign = { file: 0, up: 1, down: -1 }[byId("order").value];
  const exact = (node) => searchable[node].startsWith(wanted + "\n");
  state.found = everyNode
    .filter((node) => filter === "all" || (filter === "given") === data.given[node] >= 0)
    .filter((node) => searchable[node].includes(wanted))
    .sort((a, b) => exact(b) - exact(a) || sign * (data.confidence[a] - data.confidence[b]));
  showPage(0);
  redraw();
}

function runnerUp(node) {
  return `${className(data.second[node])} (${percent(data.secondChance[node])})`;
}

function showPage(page) {
  state.page = page;
  const shown = state.found.slice(page * PAGE, (page + 1) * PAGE);
  byId("rows").replaceChildren(...shown.map((node) => {
    const row = document.createElement("tr");
    row.append(
      element("td", data.ids[node]),
      element("td", className(data.label[node]), data.colours[data.label[node]]),
      element("td", percent(data.confidence[node])),
      element("td", runnerUp(node)),
      element("td", className(data.given[node])));
    row.children[2].className = "number";
    row.tabIndex = 0;
    row.onclick = () => {
      choose(node);
      canvas.scrollIntoView({ block: "center" });
    };
    row.onkeydown = (event) => event.key === "Enter" && row.click();
    return row;
  }));
  const last = page * PAGE + shown.length;
  byId("count").textContent = shown.length
    ? `${whole(page * PAGE + 1)}–${whole(last)} of ${whole(state.found.length)}`
    : "No node matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = last >= state.found.length;
}

function choose(node) {
  state.chosen = node;
  const given = data.given[node] < 0 ? "" : ` You labelled it ${className(data.given[node])}.`;
  byId("chosen").replaceChildren(
    element("strong", data.ids[node]),
    `: ${className(data.label[node])} (${percent(data.confidence[node])}), then ${runnerUp(node)}.${given}`);
  redraw();
}

const canvas = byId("canvas");
const pen = canvas.getContext("2d", { willReadFrequently: true });
// Edges cost most to draw, and searching or choosing does not move them.
const edgeLayer = { view: "", image: null };
const scale = () => (Math.min(canvas.clientWidth, canvas.clientHeight) - 30) * state.zoom;

function screenPositions() {
  const size = scale(), left = canvas.clientWidth / 2, top = canvas.clientHeight / 2;
  return [data.x.map((x) => left + (x - state.x) * size), data.y.map((y) => top + (y - state.y) * size)];
}

let waiting = false;
function redraw() {
  if (!waiting) requestAnimationFrame(draw);
  waiting = true;
}

function draw() {
  waiting = false;
  if (!canvas.clientWidth || !canvas.clientHeight) return;
  const ratio = window.devicePixelRatio;
  canvas.width = canvas.clientWidth * ratio;
  canvas.height = canvas.clientHeight * ratio;
  pen.scale(ratio, ratio);
  const [x, y] = screenPositions();
  const radius = Math.max(1.2, Math.min(8, (0.16 * scale()) / Math.sqrt(everyNode.length * state.zoom)));

  // Hairlines take the browser's fast path; wider strokes are many times slower.
  function lines(ends, colour, alpha, keep = () => true) {
    Object.assign(pen, { strokeStyle: colour, globalAlpha: alpha, lineWidth: 1 / ratio });
    for (let at = 0; at < ends.length; at += 2) {
      const a = ends[at], b = ends[at + 1];
      if (!keep(a, b)) continue;
      pen.beginPath();
      pen.moveTo(x[a], y[a]);
      pen.lineTo(x[b], y[b]);
      pen.stroke();
    }
  }
  function circle(node, size) {
    pen.beginPath();
    pen.arc(x[node], y[node], size, 0, 2 * Math.PI);
  }
  const faint = Math.min(0.5, (12 * ratio) / Math.sqrt(data.edges.length + data.doubted.length + 1));
  const view = [canvas.width, canvas.height, state.zoom, state.x, state.y].join();
  if (edgeLayer.view === view) {
    pen.putImageData(edgeLayer.image, 0, 0);
  } else if (!drag?.moved || everyNode.length < 3000) {
    lines(data.edges, "#6b7686", faint);
    lines(data.doubted, "#d7191c", Math.min(0.9, 2.5 * faint));
    Object.assign(edgeLayer, { view, image: pen.getImageData(0, 0, canvas.width, canvas.height) });
  }
  const touches = (a, b) => a === state.chosen || b === state.chosen;
  for (const ends of [data.edges, data.doubted]) lines(ends, "#000", 1, touches);

  const byClass = byId("colouring").value === "class";
  const found = new Set(state.found);
  pen.strokeStyle = "#000";
  pen.lineWidth = Math.max(1, radius / 4);
  for (const node of everyNode) {
    pen.globalAlpha = !found.has(node) ? 0.06 : byClass ? 0.2 + 0.8 * data.confidence[node] ** 2 : 1;
    pen.fillStyle = byClass ? data.colours[data.label[node]] : SHADES[shade(node)];
    circle(node, found.size <= PAGE && found.has(node) ? Math.max(radius, 5) : radius);
    pen.fill();
  }
  pen.globalAlpha = 0.8;
  for (const node of radius > 3 || mostlyUnlabelled ? state.found : []) {
    if (data.given[node] < 0) continue;
    circle(node, Math.max(radius, 3));
    pen.stroke();
  }
  if (state.chosen >= 0) {
    Object.assign(pen, { globalAlpha: 1, lineWidth: 2 });
    circle(state.chosen, radius + 5);
    pen.stroke();
  }
}

const mostlyUnlabelled = data.given.filter((code) => code >= 0).length < everyNode.length / 4;

function showLegend() {
  const sizes = data.classes.map(() => 0);
  for (const code of data.label) sizes[code] += 1;
  const bands = ["88% confident or more", "75–88%", "63–75%", "50–63%", "under 50%"];
  byId("legend").replaceChildren(...(byId("colouring").value === "class"
    ? data.classes.map((name, code) => element("li", `${name} (${whole(sizes[code])})`, data.colours[code]))
    : bands.map((band, at) => element("li", band, SHADES[at]))));
  redraw();
}

let drag = null;
canvas.onpointerdown = (event) => {
  drag = { left: event.offsetX, top: event.offsetY, x: state.x, y: state.y, moved: false };
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  if (!drag) return;
  const right = event.offsetX - drag.left, down = event.offsetY - drag.top;
  drag.moved ||= Math.hypot(right, down) > 4;
  if (!drag.moved) return;
  Object.assign(state, { x: drag.x - right / scale(), y: drag.y - down / scale() });
  redraw();
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  if (drag && !drag.moved && event.type === "pointerup") {
    const [x, y] = screenPositions();
    const distance = everyNode.map((node) => Math.hypot(x[node] - event.offsetX, y[node] - event.offsetY));
    const nearest = everyNode.reduce((best, node) => (distance[node] < distance[best] ? node : best));
    if (distance[nearest] < 20) choose(nearest);
  }
  drag = null;
  redraw();
};

function zoom(factor) {
  state.zoom = Math.max(1, state.zoom * factor);
  if (state.zoom === 1) Object.assign(state, { x: 0.5, y: 0.5 });
  redraw();
}
byId("zoom-in").onclick = () => zoom(1.6);
byId("zoom-out").onclick = () => zoom(1 / 1.6);
byId("zoom-reset").onclick = () => zoom(0);
byId("previous").onclick = () => showPage(state.page - 1);
byId("next").onclick = () => showPage(state.page + 1);
byId("search").oninput = byId("filter").onchange = byId("order").onchange = search;
byId("colouring").onchange = showLegend;
window.onresize = redraw;
showLegend();
search();
