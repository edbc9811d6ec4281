// Dragging, pinching, double-clicking and clicking on a map.

// A click opens a card only when it has proved not to be the first half of a double click.
const DOUBLE_CLICK_MS = 350;
let addressTimer;

function moveByHand(dx, dy, zoom) {
  moveCamera(dx, dy, zoom);
  // Browsers refuse to change the address many times a second.
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, 100);
}

/** Zoom, and bring the place that is at one point of a canvas to another. */
function carry(canvas, from, to, zoom) {
  const view = skyView(canvas);
  const [before, after] = [view.pixel(...from), view.pixel(...to)];
  zoom = Math.max(zoom, 1 / camera.zoom);
  moveByHand(...["x", "y"].map((key, axis) => before[axis] - camera[key] - (after[axis] - camera[key]) / zoom), zoom);
}

/** The middle of one or two pointers, and how far apart they are. */
function grip(pointers) {
  const [a, b = a] = pointers.values();
  return [a.map((part, axis) => (part + b[axis]) / 2), Math.hypot(a[0] - b[0], a[1] - b[1]) || 1];
}

function followGestures(canvas) {
  const pointers = new Map();
  const pointOf = (event) => [event.offsetX, event.offsetY];
  const isSky = () => canvas.id !== "heat" || isHeatOnSky();
  const markUnder = (event) => isSky() && markAt(skyView(canvas), ...pointOf(event));
  let [dragged, opening] = [0, null];
  canvas.onpointerdown = (event) => {
    clearTimeout(opening);
    if (!pointers.size) dragged = 0;
    if (!isSky() || event.button) return;
    pointers.set(event.pointerId, pointOf(event));
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) {
      const mark = markUnder(event);
      canvas.style.cursor = mark ? "pointer" : "";
      canvas.title = mark ? markTitle(mark) : "";
      return;
    }
    const [from, before] = grip(pointers);
    const [to, after] = grip(pointers.set(event.pointerId, pointOf(event)));
    dragged += Math.hypot(to[0] - from[0], to[1] - from[1], after - before);
    carry(canvas, from, to, after / before);
  };
  // One finger may scroll the page. Two are a pinch.
  canvas.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });
  // A touchpad's pinch arrives as a wheel with the control key; the plain wheel is left to scroll the page.
  canvas.onwheel = (event) => {
    if (!event.ctrlKey || !isSky()) return;
    event.preventDefault();
    carry(canvas, pointOf(event), pointOf(event), 2 ** Math.min(Math.max(-event.deltaY / 50, -0.5), 0.5));
  };
  canvas.ondblclick = (event) => isSky() && carry(canvas, pointOf(event), pointOf(event), 2);
  canvas.onclick = (event) => {
    const mark = dragged < 4 && markUnder(event);
    const open = () => changeView({ card: mark.key });
    if (mark && event.detail === 1) opening = setTimeout(open, DOUBLE_CLICK_MS);
    if (mark && !event.detail) open();
  };
}

function startGestures() {
  for (const [id, zoom] of [["zoom-in", 2], ["zoom-out", 0.5]]) {
    byId(id).onclick = () => {
      moveCamera(0, 0, zoom);
      writeAddress();
    };
  }
  document.querySelectorAll(".map").forEach(followGestures);
}
