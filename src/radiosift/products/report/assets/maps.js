// The maps of the sky, which zoom and pan together, and the probability map among them.

const [channelCount, rowCount, columnCount] = data.shape;
const camera = { x: (columnCount - 1) / 2, y: (rowCount - 1) / 2, zoom: 1 };

function skyView(canvas) {
  const [left, right, top, bottom] = [16, canvas.clientWidth, 0, canvas.clientHeight - 16];
  const scale = (camera.zoom * (right - left)) / Math.max(rowCount, columnCount);
  const x = (pixel) => (left + right) / 2 + (pixel - camera.x) * scale;
  const y = (pixel) => (top + bottom) / 2 - (pixel - camera.y) * scale;
  return { x, y, scale, left, right, top, bottom };
}

function drawGraticule(pen, view) {
  pen.strokeStyle = "#8fa3d033";
  pen.fillStyle = theme("quiet");
  pen.textAlign = "center";
  // Labels go where lines cross the lower and left edges of the field, or of the frame.
  const edges = [Math.max(view.x(0), view.left), Math.min(view.y(0), view.bottom)];
  const labelled = [[], []];
  for (const line of data.graticule) {
    const points = line.x.map((x, i) => [view.x(x ?? NaN), view.y(line.y[i] ?? NaN)]);
    drawInside(pen, view, () => polyline(pen, points));
    const [along, across] = [line.axis, 1 - line.axis];
    const gap = (i) => points[i][across] - edges[across];
    const after = points.findIndex((_, i) => i && gap(i) * gap(i - 1) <= 0);
    if (after < 0) continue;
    const place = linear([gap(after - 1), gap(after)], [points[after - 1][along], points[after][along]])(0);
    if (place < 30 || place > view.right - 30) continue;
    const room = pen.measureText(line.label).width + 8;
    if (labelled[line.axis].some((other) => Math.abs(other - place) < room)) continue;
    labelled[line.axis].push(place);
    pen.save();
    pen.translate(...(line.axis ? [10, place] : [place, view.bottom + 12]));
    pen.rotate((-line.axis * Math.PI) / 2);
    pen.fillText(line.label, 0, 0);
    pen.restore();
  }
}

function ring(view, row) {
  const size = Math.max(...["x", "y"].map((a) => valueAt(`${a}_max`, row) - valueAt(`${a}_min`, row)));
  return [view.x(valueAt("x", row)), view.y(valueAt("y", row)), Math.max(0.55 * size * view.scale, 3)];
}

function drawHeat() {
  const canvas = prepare(byId("heat"));
  const { pen, width, height } = canvas;
  const [across, up] = (byId("projection")?.value ?? "0,1").split(",").map(Number);
  const onSky = up === 1;
  const span = (axis) => [-0.5, data.shape[2 - axis] - 0.5];
  const view = onSky ? skyView(byId("heat")) : axes(canvas, span(across), span(up));
  const least = data.chances[3].length > 1000 ? 2.5 : 4;
  const radius = Math.min(Math.max(1.2 * data.beamPixels * (view.x(1) - view.x(0)), least), 24);
  const spots = Array.from({ length: 33 }, (_, level) => spot(level / 32));
  drawInside(pen, view, () => {
    pen.fillStyle = NIGHT;
    pen.fillRect(0, 0, width, height);
    pen.globalCompositeOperation = "lighten";
    data.chances[3].forEach((chance, i) => {
      const [x, y] = [view.x(data.chances[across][i]), view.y(data.chances[up][i])];
      if (Math.min(x, y, width - x, height - y) < -radius) return;
      pen.drawImage(spots[Math.round(32 * chance)], x - radius, y - radius, 2 * radius, 2 * radius);
    });
  });
  if (onSky) drawGraticule(pen, view);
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
  camera.zoom = Math.max(camera.zoom * zoom, 1);
  for (const [key, size, step] of [["x", columnCount, dx], ["y", rowCount, dy]]) {
    const slack = Math.max(size - Math.max(rowCount, columnCount) / camera.zoom, 0) / 2;
    const middle = (size - 1) / 2;
    camera[key] = Math.min(Math.max(camera[key] + step, middle - slack), middle + slack);
  }
  drawMaps();
}

/** Zoom, and keep the place under the pointer where it is. */
function zoomAt(event, zoom) {
  const view = skyView(event.target);
  const shift = (1 - 1 / zoom) / view.scale;
  moveCamera((event.offsetX - view.x(camera.x)) * shift, (view.y(camera.y) - event.offsetY) * shift, zoom);
}

/** The row of the source under the pointer, if there is one. */
function sourceUnder(event) {
  const view = skyView(event.target);
  let [best, nearest] = [undefined, Infinity];
  for (const row of sourceRows) {
    const [x, y, radius] = ring(view, row);
    const distance = Math.hypot(x - event.offsetX, y - event.offsetY);
    if (distance < Math.min(nearest, radius + 4)) [best, nearest] = [row, distance];
  }
  return best;
}

function startMaps() {
  const chances = [0, 0.25, 0.5, 0.75, 1].map((p) => colour(RAMPS.heat, HEAT_FLOOR + (1 - HEAT_FLOOR) * p));
  byId("heat-scale").append(...legend(chances, "0", "1"));
  byId("zoom-in").onclick = () => moveCamera(0, 0, 2);
  byId("zoom-out").onclick = () => moveCamera(0, 0, 0.5);
  const sky = byId("sky");
  let dragged = 0;
  sky.onpointerdown = () => (dragged = 0);
  sky.onpointermove = (event) => {
    if (event.buttons) {
      const { scale } = skyView(sky);
      dragged += Math.hypot(event.movementX, event.movementY);
      moveCamera(-event.movementX / scale, event.movementY / scale);
      return;
    }
    const row = sourceUnder(event);
    sky.style.cursor = row === undefined ? "" : "pointer";
    sky.title = row === undefined ? "" : cardTitle(row);
  };
  // A pinch arrives as a wheel with the control key; the plain wheel is left to scroll the page.
  sky.onwheel = (event) => {
    if (!event.ctrlKey) return;
    event.preventDefault();
    zoomAt(event, 2 ** Math.min(Math.max(-event.deltaY / 50, -0.5), 0.5));
  };
  sky.ondblclick = (event) => zoomAt(event, 2);
  sky.onclick = (event) => {
    const row = sourceUnder(event);
    if (dragged < 4 && row !== undefined) showDetail(row);
  };
}
