// The overview: sky map, probability map and noise spectrum.

const [channelCount, rowCount, columnCount] = data.shape;
const camera = { x: (columnCount - 1) / 2, y: (rowCount - 1) / 2, zoom: 1 };
const sourceRows = data.cards.map((_, row) => row);
const sourceAxis = sourceRows.map((row) => axisAt(valueAt("z", row)));
const sourceRange = extent(sourceAxis);
const stamps = new Map();
const ground = bitmap(data.noiseMap, RAMPS.ground, (rms) => Math.log2(rms / data.noiseMap.low) / 2);

/** The view of the sky, which both maps share so that they zoom and pan together. */
function skyView(canvas) {
  const [left, right, top, bottom] = [16, canvas.clientWidth, 0, canvas.clientHeight - 16];
  const scale = (camera.zoom * (right - left)) / Math.max(rowCount, columnCount);
  const x = (pixel) => (left + right) / 2 + (pixel - camera.x) * scale;
  const y = (pixel) => (top + bottom) / 2 - (pixel - camera.y) * scale;
  return { x, y, scale, left, right, top, bottom };
}

function drawInside(pen, { left, right, top, bottom }, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
  draw();
  pen.restore();
}

function drawGraticule(pen, view) {
  pen.strokeStyle = "#8fa3d033";
  pen.fillStyle = theme("quiet");
  pen.textAlign = "center";
  // Labels go where lines cross the lower and left edges of the field, or of the frame.
  const edges = [Math.max(view.x(0), view.left), Math.min(view.y(0), view.bottom)];
  for (const line of data.graticule) {
    const points = line.x.map((x, i) => [view.x(x ?? NaN), view.y(line.y[i] ?? NaN)]);
    drawInside(pen, view, () => polyline(pen, points));
    const [along, across] = [line.axis, 1 - line.axis];
    const gap = (i) => points[i][across] - edges[across];
    const after = points.findIndex((_, i) => i && gap(i) * gap(i - 1) <= 0);
    if (after < 0) continue;
    const place = linear([gap(after - 1), gap(after)], [points[after - 1][along], points[after][along]])(0);
    if (place < 30 || place > view.right - 30) continue;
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

function stamp(row) {
  const { snr } = data.cards[row];
  const shade = (value) => Math.asinh(value / 3) / Math.asinh(Math.max(snr.high, 12) / 3);
  if (!stamps.has(row)) stamps.set(row, bitmap(snr, RAMPS.heat, shade));
  return stamps.get(row);
}

function drawSky() {
  const { pen, width, height } = prepare(byId("sky"));
  const view = skyView(byId("sky"));
  const rings = sourceRows
    .map((row) => [row, ...ring(view, row)])
    .filter(([, x, y, radius]) => x > -radius && y > -radius && x < width + radius && y < height + radius)
    .reverse();
  drawInside(pen, view, () => {
    pen.fillStyle = "#05070f";
    pen.fillRect(0, 0, width, height);
    paste(pen, view, ground, [0, 0], data.noiseMap.stride);
    pen.globalCompositeOperation = "lighten";
    for (const [row, , , radius] of rings) {
      // A source that is smaller than the least ring is not worth decoding.
      if (radius > 3) paste(pen, view, stamp(row), data.cards[row].box, data.cards[row].stride);
    }
    pen.globalCompositeOperation = "source-over";
    pen.fillStyle = "#fff";
    for (const [row, x, y, radius] of rings) {
      pen.strokeStyle = css(colour(RAMPS.velocity, linear(sourceRange, [0, 1])(sourceAxis[row])));
      pen.beginPath();
      pen.arc(x, y, radius, 0, 2 * Math.PI);
      pen.stroke();
      if (rings.length <= 60) pen.fillText(valueAt("id", row), x + 0.75 * radius + 2, y - 0.75 * radius);
    }
  });
  drawGraticule(pen, view);
}

function drawHeat() {
  const canvas = prepare(byId("heat"));
  const { pen, width, height } = canvas;
  const [across, up] = byId("projection").value.split(",").map(Number);
  const onSky = up === 1;
  const span = (axis) => [-0.5, data.shape[2 - axis] - 0.5];
  const view = onSky ? skyView(byId("heat")) : axes(canvas, span(across), span(up));
  const radius = Math.min(Math.max(1.2 * data.beamPixels * (view.x(1) - view.x(0)), 4), 24);
  const spots = Array.from({ length: 33 }, (_, level) => spot(level / 32));
  drawInside(pen, view, () => {
    pen.fillStyle = NIGHT;
    pen.fillRect(0, 0, width, height);
    pen.globalCompositeOperation = "lighten";
    data.chances[3].forEach((chance, i) => {
      const [x, y] = [view.x(data.chances[across][i]), view.y(data.chances[up][i])];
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

function drawNoise() {
  const canvas = prepare(byId("noise"));
  const { pen } = canvas;
  const known = data.noiseSpectrum.filter((rms) => rms !== null).sort((a, b) => a - b);
  const median = known[known.length >> 1];
  const [factor, unit] = prefixed(median, data.units.pixel);
  byId("rms").textContent = known.length ? (median * factor).toPrecision(3) : "–";
  byId("rms-unit").textContent = `${unit} median rms`;
  byId("noise-units").textContent = `${unit || "rms"} against ${spectral.unit}`;
  // A few ruined channels must not flatten the rest.
  const top = known.length ? factor * Math.max(Math.min(1.1 * known.at(-1), 5 * median), 1.3 * median) : 1;
  const view = axes(canvas, extent([axisAt(-0.5), axisAt(channelCount - 0.5)]), [0, top]);
  drawInside(pen, view, () => {
    pen.fillStyle = "#e0484866";
    data.noiseSpectrum.forEach((rms, channel) => rms === null && shadeChannels(pen, view, channel, channel));
    pen.fillStyle = theme("quiet");
    for (const value of sourceAxis) pen.fillRect(view.x(value), view.bottom - 7, 0.7, 7);
    pen.strokeStyle = theme("accent");
    pen.lineWidth = 1.4;
    polyline(pen, steps(view, 0, data.noiseSpectrum.map((rms) => rms && rms * factor)));
  });
}

function moveCamera(dx, dy, zoom = 1) {
  camera.zoom = Math.max(camera.zoom * zoom, 1);
  for (const [key, size, step] of [["x", columnCount, dx], ["y", rowCount, dy]]) {
    const slack = Math.max(size - Math.max(rowCount, columnCount) / camera.zoom, 0) / 2;
    const middle = (size - 1) / 2;
    camera[key] = Math.min(Math.max(camera[key] + step, middle - slack), middle + slack);
  }
  drawSky();
  drawHeat();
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
  const ends = sourceRange.map((value) => value.toFixed(inHertz ? 2 : 0));
  if (sourceRows.length > 1) {
    byId("ring-scale").append("Rings: ", ...legend(RAMPS.velocity, ends[0], `${ends[1]} ${spectral.unit}.`));
  }
  const chances = [0, 0.25, 0.5, 0.75, 1].map((p) => colour(RAMPS.heat, HEAT_FLOOR + (1 - HEAT_FLOOR) * p));
  byId("heat-scale").append(...legend(chances, "0", "1"));
  byId("zoom-in").onclick = () => moveCamera(0, 0, 2);
  byId("zoom-out").onclick = () => moveCamera(0, 0, 0.5);
  byId("projection").onchange = drawHeat;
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
  sky.onclick = (event) => {
    const row = sourceUnder(event);
    if (dragged < 4 && row !== undefined) showDetail(row);
  };
}
