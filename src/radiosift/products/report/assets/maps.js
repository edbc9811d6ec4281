// The maps of the sky, which zoom and pan together, and the probability map among them.

const UNSEARCHED = "#8a93a6";

function skyView(canvas) {
  const [left, right, top, bottom] = [16, canvas.clientWidth, 0, canvas.clientHeight - 16];
  const scale = (camera.zoom * (right - left)) / Math.max(rowCount, columnCount);
  const x = (pixel) => (left + right) / 2 + (pixel - camera.x) * scale;
  const y = (pixel) => (top + bottom) / 2 - (pixel - camera.y) * scale;
  const pixel = (across, down) => [camera.x + (across - x(camera.x)) / scale, camera.y - (down - y(camera.y)) / scale];
  return { x, y, pixel, scale, left, right, top, bottom };
}

function hatching(pen) {
  const tile = element("canvas", { width: 8, height: 8 });
  const own = Object.assign(tile.getContext("2d"), { fillStyle: `${UNSEARCHED}30`, strokeStyle: `${UNSEARCHED}90` });
  own.fillRect(0, 0, 8, 8);
  polyline(own, [[0, 8], [8, 0]]);
  return pen.createPattern(tile, "repeat");
}

/** The rectangles, as [first x, last x, first y, last y], that a region is made of. */
function regionStrips({ x, y, shape: [rows, across], stride, bits }) {
  if (!bits) return [[...x, ...y]];
  const bytes = new Uint8Array(decoded(bits));
  const inside = (i, j) => i >= 0 && i < across && (bytes[(j * across + i) >> 3] << ((j * across + i) & 7)) & 128;
  const strips = [];
  for (let j = 0; j < rows; j++) {
    for (let i = 0; i < across; i++) {
      if (inside(i, j) && !inside(i - 1, j)) strips.push([x[0] + i * stride, 0, y[0] + j * stride, y[0] + (j + 1) * stride - 1]);
      if (inside(i, j)) strips.at(-1)[1] = x[0] + (i + 1) * stride - 1;
    }
  }
  return strips;
}
const searchedStrips = data.area && regionStrips(data.area);

function drawUnsearched(pen, view) {
  if (!searchedStrips) return;
  pen.beginPath();
  for (const [left, right, bottom, top] of [[0, columnCount - 1, 0, rowCount - 1], ...searchedStrips]) {
    pen.rect(view.x(left - 0.5), view.y(top + 0.5), (right - left + 1) * view.scale, (top - bottom + 1) * view.scale);
  }
  pen.fillStyle = hatching(pen);
  pen.fill("evenodd");
}

/** Clear a map and `draw` inside its frame. Then hatch what was not searched, and add any `marks` and the coordinates. */
function drawMap(id, draw, drawMarks) {
  const { pen, width, height } = prepare(byId(id));
  const view = skyView(byId(id));
  drawInside(pen, view, () => {
    pen.fillRect(0, 0, width, height);
    drawInside(pen, view, () => draw(pen, view));
    drawUnsearched(pen, view);
    drawMarks?.(pen, view);
  });
  drawGraticule(pen, view);
  if (id === "sky") drawCompass(pen, view);
}

const isHeatOnSky = () => !["0,2", "1,2"].includes(state.projection);

function drawHeat() {
  if (isHeatOnSky()) return drawMap("heat", (pen, view) => drawChances(pen, view, 0, 1));
  const canvas = prepare(byId("heat"));
  const [across, up] = state.projection.split(",").map(Number);
  const span = (axis) => [-0.5, data.shape[2 - axis] - 0.5];
  const view = axes(canvas, span(across), span(up));
  drawInside(canvas.pen, view, () => drawChances(canvas.pen, view, across, up));
}

function drawChances(pen, view, across, up) {
  const least = data.chances[3].length > 1000 ? 2.5 : 4;
  const radius = Math.min(Math.max(1.2 * data.beamPixels * (view.x(1) - view.x(0)), least), 24);
  const spots = Array.from({ length: 33 }, (_, level) => spot(level / 32));
  pen.fillStyle = NIGHT;
  pen.fillRect(0, 0, view.right, view.bottom);
  pen.globalCompositeOperation = "lighten";
  data.chances[3].forEach((chance, i) => {
    const [x, y] = [view.x(data.chances[across][i]), view.y(data.chances[up][i])];
    if (Math.min(x, y, view.right - x, view.bottom - y) < -radius) return;
    pen.drawImage(spots[Math.round(32 * chance)], x - radius, y - radius, 2 * radius, 2 * radius);
  });
}

/** The ramp starts a little above the background, so that even a hopeless candidate shows. */
const HEAT_FLOOR = 0.14;

function spot(chance) {
  const canvas = element("canvas", { width: 48, height: 48 });
  const pen = canvas.getContext("2d");
  pen.fillStyle = pen.createRadialGradient(24, 24, 0, 24, 24, 24);
  for (let r = 0; r <= 1; r += 0.125) {
    const level = (HEAT_FLOOR + (1 - HEAT_FLOOR) * chance) * (1 - r * r) ** 2;
    pen.fillStyle.addColorStop(r, css(colour(RAMPS.heat, level)));
  }
  pen.fillRect(0, 0, 48, 48);
  return canvas;
}

function moveCamera(dx, dy, zoom = 1) {
  camera.zoom = Math.min(Math.max(camera.zoom * zoom, 1), Math.max(rowCount, columnCount, 8) / 4);
  for (const [key, size, step] of [["x", columnCount, dx], ["y", rowCount, dy]]) {
    const slack = Math.max(size - Math.max(rowCount, columnCount) / camera.zoom, 0) / 2;
    const middle = (size - 1) / 2;
    camera[key] = Math.min(Math.max(camera[key] + step, middle - slack), middle + slack);
  }
  drawMaps();
}

function startMaps() {
  const chances = [0, 0.25, 0.5, 0.75, 1].map((p) => colour(RAMPS.heat, HEAT_FLOOR + (1 - HEAT_FLOOR) * p));
  byId("heat-scale").append(...legend(chances, "0", "1"));
  onView(["projection", "outlines", "masked"], drawMaps);
}
