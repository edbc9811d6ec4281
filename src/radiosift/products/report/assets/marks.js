// Whatever can be clicked on the sky: sources, with or without a card, and rejected candidates.

const REJECTED_COLOUR = "#ff6b6b";
const MOST_LABELS = 100;

/** A mark's `key` names its card in the address. `size` is the longer side of its box, in pixels. */
const marks = sourceRows.map((row) => {
  const size = Math.max(...["x", "y"].map((axis) => valueAt(`${axis}_max`, row) - valueAt(`${axis}_min`, row)));
  return { key: String(valueAt("id", row)), row, x: valueAt("x", row) ?? NaN, y: valueAt("y", row) ?? NaN, size };
});
const othersBytes = decoded(data.others);
const othersPlaces = new Float32Array(othersBytes, othersBytes.byteLength / 4);
new Int32Array(othersBytes, 0, othersPlaces.length / 3).forEach((id, n) => {
  const [x, y, size] = othersPlaces.subarray(3 * n);
  marks.push({ key: String(id), x, y, size });
});
data.rejected.cards.forEach((_, rejected) => {
  const [id, x, y] = ["id", "x", "y"].map((name) => valueAt(name, rejected, rejectedColumns));
  marks.push({ key: `r${id}`, rejected, x, y, size: 0 });
});

const isSource = (mark) => mark.rejected === undefined;
const ring = (view, { x, y, size }) => [view.x(x), view.y(y), Math.max(0.55 * size * view.scale, 3)];

function markTitle({ key, row, rejected }) {
  if (rejected !== undefined) return `Candidate ${key.slice(1)} · ${valueAt("reason", rejected, rejectedColumns)}`;
  return row === undefined ? `Source ${key}` : `${key} · ${valueAt("name", row)}`;
}

function marksInView(view) {
  return marks.filter((mark) => {
    const [x, y, radius] = ring(view, mark);
    return Math.min(x - view.left, y - view.top, view.right - x, view.bottom - y) > -radius;
  });
}

/** The nearest of the marks whose rings hold a point of the canvas, if any does. */
function markAt(view, pointX, pointY) {
  let [best, nearest] = [undefined, Infinity];
  for (const mark of marks) {
    const [x, y, radius] = ring(view, mark);
    const distance = Math.hypot(x - pointX, y - pointY);
    if (distance < Math.min(nearest, radius + 4)) [best, nearest] = [mark, distance];
  }
  return best;
}

function drawRejected(pen, view) {
  Object.assign(pen, { strokeStyle: REJECTED_COLOUR, lineWidth: 1.3 });
  for (const [x, y] of marks.filter((mark) => !isSource(mark)).map((mark) => ring(view, mark))) {
    for (const side of [-4, 4]) polyline(pen, [[x - 4, y - side], [x + 4, y + side]]);
  }
}

/** Put each id beside its source's brightest part, where no other source is nearer and no other id is. */
function placeLabels(pen, view, sources) {
  const anchors = sources.map((mark) => brightestPlace(mark)).map(([x, y]) => [view.x(x), view.y(y)]);
  const labels = [];
  sources.forEach((mark, n) => {
    const [half, gap] = [pen.measureText(mark.key).width / 2, Math.min(ring(view, mark)[2], 12) * 0.75 + 3];
    const free = [[1, -1], [-1, -1], [1, 1], [-1, 1]]
      .map(([dx, dy]) => ({ key: mark.key, half, x: anchors[n][0] + dx * (gap + half), y: anchors[n][1] + dy * (gap + 3) }))
      .find(({ x, y }) => {
        const distances = anchors.map((anchor) => Math.hypot(anchor[0] - x, anchor[1] - y));
        const isCovered = labels.some((other) => Math.abs(other.x - x) < other.half + half + 2 && Math.abs(other.y - y) < 10);
        return !isCovered && distances[n] === Math.min(...distances) && x > view.left + half && x < view.right - half && y > 5;
      });
    if (free) labels.push(free);
  });
  return labels;
}

function drawLabels(pen, view) {
  const sources = marksInView(view).filter(isSource);
  if (sources.length > MOST_LABELS) return;
  Object.assign(pen, { fillStyle: "#fff", shadowColor: "#000", shadowBlur: 3, textAlign: "center", textBaseline: "middle" });
  for (const { key, x, y } of placeLabels(pen, view, sources)) pen.fillText(key, x, y);
}
