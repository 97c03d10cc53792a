// Moving the drawing by mouse, touch and keyboard.
const ZOOM_STEP = 1.6, PAN_STEP = 60, TAP_SLIP = 5, TAP_REACH = 24, WHEEL_PER_DOUBLING = 250, PIXELS_PER_LINE = 30;
const centre = () => ({ x: canvas.clientWidth / 2, y: canvas.clientHeight / 2 });
const pointOf = (event) => ({ x: event.offsetX, y: event.offsetY });

// Zoom by `factor`, and carry whatever is under the point `from` to the point `to`.
function moveView(factor, from = centre(), to = from) {
  const { view } = state, before = scale(), middle = centre();
  const zoom = Math.min(MOST_ZOOM, Math.max(Math.min(1, view.zoom), view.zoom * factor)), after = (before * zoom) / view.zoom;
  const moved = (axis) => Math.min(1, Math.max(0, view[axis] + (from[axis] - middle[axis]) / before - (to[axis] - middle[axis]) / after));
  update({ view: factor < 1 && zoom <= 1 && from === to ? WHOLE_VIEW : { zoom, x: moved("x"), y: moved("y") } });
}

// A filter does not change which node is nearest, unless it leaves a few small ones, which are then drawn larger.
function chooseNear(point, reach) {
  const [x, y] = screenPositions(), distance = (node) => Math.hypot(x[node] - point.x, y[node] - point.y);
  const nearest = (some, within) => some.filter((node) => distance(node) < within).sort((a, b) => distance(a) - distance(b))[0];
  const enlarged = found.length <= FEW && nodeRadius() < FOUND_RADIUS ? found : [];
  const node = nearest(enlarged, FOUND_RADIUS) ?? nearest(everyNode, reach);
  if (node === undefined) update(NO_CHOICE);
  else choose({ node });
}

const gesture = { fingers: new Map(), moved: false };

function grip() {
  const [a, b = a] = gesture.fingers.values();
  return { x: (a.x + b.x) / 2, y: (a.y + b.y) / 2, spread: Math.hypot(a.x - b.x, a.y - b.y) || 1 };
}

canvas.onpointerdown = (event) => {
  if (event.button) return;
  gesture.moved = gesture.fingers.size > 0;
  gesture.fingers.set(event.pointerId, pointOf(event));
  canvas.setPointerCapture(event.pointerId);
};
canvas.onpointermove = (event) => {
  const last = gesture.fingers.get(event.pointerId);
  if (!last) return;
  gesture.moved ||= Math.hypot(event.offsetX - last.x, event.offsetY - last.y) > TAP_SLIP;
  if (!gesture.moved) return;
  const before = grip();
  gesture.fingers.set(event.pointerId, pointOf(event));
  moveView(grip().spread / before.spread, before, grip());
};
canvas.onpointerup = canvas.onpointercancel = (event) => gesture.fingers.delete(event.pointerId);
// Choosing may scroll the page, so it waits for the click, which would otherwise land elsewhere.
canvas.onclick = (event) => {
  if (!gesture.moved) chooseNear(pointOf(event), TAP_REACH);
};

canvas.addEventListener("wheel", (event) => {
  // The wheel alone scrolls the page. A touchpad's pinch arrives as Ctrl and the wheel.
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  moveView(2 ** ((-event.deltaY * (event.deltaMode ? PIXELS_PER_LINE : 1)) / WHEEL_PER_DOUBLING), pointOf(event));
}, { passive: false });

// A finger scrolls the page too, until there is somewhere to drag the drawing to.
watch(["view"], () => (canvas.style.touchAction = state.view.zoom > 1 ? "none" : "pan-y"));

const pan = (right, down) => moveView(1, { x: right * PAN_STEP, y: down * PAN_STEP }, { x: 0, y: 0 });
const KEYS = {
  ArrowLeft: () => pan(-1, 0), ArrowRight: () => pan(1, 0), ArrowUp: () => pan(0, -1), ArrowDown: () => pan(0, 1),
  "+": () => moveView(ZOOM_STEP), "=": () => moveView(ZOOM_STEP), "-": () => moveView(1 / ZOOM_STEP),
  Enter: () => chooseNear(centre(), Infinity), Escape: closeDetails,
};
canvas.onkeydown = (event) => {
  if (!(event.key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  KEYS[event.key]();
};
byId("zoom-in").onclick = KEYS["+"];
byId("zoom-out").onclick = KEYS["-"];
