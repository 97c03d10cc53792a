// The canvas and its legend.
const canvas = byId("canvas"), pen = canvas.getContext("2d", { willReadFrequently: true });
const EDGE = "#6b7686", SPURIOUS = "#d7191c", MISSING = "#007a58", INK = "#000";
const MARGIN = 30, MOST_ZOOM = 400, MOST_ZOOM_TO_CHOSEN = 12, FEW = 20, FOUND_RADIUS = 5, FADED = 0.07, BESIDE_CHOSEN = 0.3;
// Past this many nodes, edges are left out while the view moves, and return after a pause.
const SLOW_GRAPH = 3000, PAUSE = 150;
const drawnEdges = [...Array(Math.min(edges.real.length, data.drawnEdges)).keys()];
const mostlyUnlabelled = everyNode.filter(PAGE.isRinged).length < everyNode.length / 4;

const scale = () => (Math.min(canvas.clientWidth, canvas.clientHeight) - MARGIN) * state.view.zoom;
const nodeRadius = () => Math.max(1.2, Math.min(8, (0.16 * scale()) / Math.sqrt(everyNode.length * state.view.zoom)));

function screenPositions() {
  const size = scale(), left = canvas.clientWidth / 2, top = canvas.clientHeight / 2, { x, y } = state.view;
  return [nodes.x.map((each) => left + (each - x) * size), nodes.y.map((each) => top + (each - y) * size)];
}

// The view with the chosen node at its centre, and its neighbours or the edge's other end in sight.
function viewAround({ node, other }) {
  const others = other === undefined ? linksOf(node).map((link) => link.other) : [other];
  const gap = (each) => Math.max(Math.abs(nodes.x[each] - nodes.x[node]), Math.abs(nodes.y[each] - nodes.y[node]));
  const reach = others.reduce((most, each) => Math.max(most, gap(each)), 0);
  const closest = Math.min(MOST_ZOOM_TO_CHOSEN, Math.max(1, Math.sqrt(everyNode.length) / 5));
  return { zoom: Math.min(closest, 0.45 / reach), x: nodes.x[node], y: nodes.y[node] };
}

function line({ x, y }, a, b) {
  pen.beginPath();
  pen.moveTo(x[a], y[a]);
  pen.lineTo(x[b], y[b]);
  pen.stroke();
}

function circle({ x, y }, node, radius) {
  pen.beginPath();
  pen.arc(x[node], y[node], radius, 0, 2 * Math.PI);
}

// Edges cost most to draw, and searching or choosing does not move them.
const edgeLayer = { view: "", image: null, timer: 0 };

function drawEdges(frame, settled) {
  const view = [canvas.width, canvas.height, ...Object.values(state.view)].join();
  clearTimeout(edgeLayer.timer);
  if (edgeLayer.view === view) return pen.putImageData(edgeLayer.image, 0, 0);
  if (edgeLayer.image && !settled && everyNode.length > SLOW_GRAPH) {
    edgeLayer.timer = setTimeout(() => draw(true), PAUSE);
    return;
  }
  const faint = Math.min(0.5, (12 * devicePixelRatio) / Math.sqrt(drawnEdges.length + 1));
  // A few doubted edges stand out. Many recede, and hide nothing.
  const red = Math.min(0.9, Math.max(faint / 2, 12 / (drawnEdges.filter(isSpurious).length + 1) ** 0.75));
  // Hairlines take the browser's fast path; wider strokes are many times slower.
  pen.lineWidth = 1 / devicePixelRatio;
  for (const [spurious, strokeStyle, globalAlpha] of [[true, SPURIOUS, red], [false, EDGE, faint]]) {
    Object.assign(pen, { strokeStyle, globalAlpha });
    for (const edge of drawnEdges) {
      if (isSpurious(edge) === spurious) line(frame, edges.ends[2 * edge], edges.ends[2 * edge + 1]);
    }
  }
  Object.assign(pen, { strokeStyle: MISSING, globalAlpha: 0.9 });
  pen.setLineDash([5, 3]);
  for (const [source, target] of PAGE.dashed) line(frame, source, target);
  pen.setLineDash([]);
  Object.assign(edgeLayer, { view, image: pen.getImageData(0, 0, canvas.width, canvas.height) });
}

function drawNodes(frame) {
  const { x, y, radius } = frame, passing = new Set(found), dimmed = state.chosen ? BESIDE_CHOSEN : 1;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const visible = everyNode.filter((node) => x[node] > -MARGIN && x[node] < width + MARGIN && y[node] > -MARGIN && y[node] < height + MARGIN);
  for (const node of visible) {
    Object.assign(pen, { fillStyle: PAGE.colour(node), globalAlpha: passing.has(node) ? PAGE.strength(node) * dimmed : FADED });
    circle(frame, node, passing.size <= FEW && passing.has(node) ? Math.max(radius, FOUND_RADIUS) : radius);
    pen.fill();
  }
  Object.assign(pen, { strokeStyle: INK, lineWidth: Math.max(1, radius / 4), globalAlpha: 0.8 * dimmed });
  for (const node of radius > 3 || mostlyUnlabelled ? visible : []) {
    if (!PAGE.isRinged(node) || !passing.has(node)) continue;
    circle(frame, node, Math.max(radius, 3));
    pen.stroke();
  }
}

function drawName({ x, y, radius }, node) {
  const text = (nameOf(node) || data.ids[node]).replace(/^(.{24}).{2,}$/su, "$1…"), place = [text, x[node], y[node] - radius - 12];
  Object.assign(pen, { font: "600 13px system-ui, sans-serif", textAlign: "center", lineWidth: 4, lineJoin: "round", strokeStyle: "#fff", fillStyle: INK });
  pen.strokeText(...place);
  pen.fillText(...place);
}

function drawChosen(frame, { node, other, list }) {
  const links = linksOf(node), radius = Math.max(frame.radius, 4), named = other === undefined ? [node] : [other, node];
  pen.globalAlpha = 1;
  for (const link of links) {
    Object.assign(pen, { strokeStyle: isSpurious(link.edge) ? SPURIOUS : INK, lineWidth: link.other === other ? 3 : 1 / devicePixelRatio });
    line(frame, node, link.other);
  }
  if (other !== undefined && !links.some((link) => link.other === other)) {
    Object.assign(pen, { strokeStyle: INK, lineWidth: 3 });
    pen.setLineDash(list === "missing_edges" ? [6, 5] : []);
    line(frame, node, other);
    pen.setLineDash([]);
  }
  Object.assign(pen, { strokeStyle: INK, lineWidth: 1.5 });
  for (const each of [...links.map((link) => link.other), ...named]) {
    pen.fillStyle = PAGE.colour(each);
    circle(frame, each, named.includes(each) ? radius + 4 : radius);
    pen.fill();
    if (PAGE.isRinged(each)) pen.stroke();
  }
  for (const each of named) drawName(frame, each);
}

function draw(settled = false) {
  if (!canvas.clientWidth || !canvas.clientHeight) return;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [x, y] = screenPositions();
  const frame = { x, y, radius: nodeRadius() };
  drawEdges(frame, settled);
  drawNodes(frame);
  if (state.chosen) drawChosen(frame, state.chosen);
}

let nextFrame = 0;
function redraw() {
  cancelAnimationFrame(nextFrame);
  nextFrame = requestAnimationFrame(() => draw());
}
watch([...FINDING, "colouring", "chosen", "view"], redraw);
new ResizeObserver(redraw).observe(canvas);

watch(["colouring"], () => {
  const keys = PAGE.legend();
  if (drawnEdges.some(isSpurious)) keys.push([dot(SPURIOUS, "dash"), "edge, probably false"]);
  if (PAGE.dashed.length) keys.push([dot(`repeating-linear-gradient(90deg, ${MISSING} 0 5px, #fff 0 8px)`, "dash"), "edge, probably missing"]);
  byId("legend").replaceChildren(...keys.map((key) => element("li", {}, ...key)));
  byId("caption").textContent = PAGE.caption();
});
