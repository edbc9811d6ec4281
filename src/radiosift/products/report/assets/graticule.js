// Lines of longitude and latitude, their labels and a compass, for whatever part of the sky is in view.

const RADIAN = 180 / Math.PI;
const GRID_CELLS = 24;
const series = (factors, powers, base) => powers.flatMap((power) => factors.map((factor) => factor * base ** power));
const FRACTIONS = series([1, 2, 5], [-6, -5, -4, -3, -2, -1], 10);
const SEXAGESIMAL = [...FRACTIONS, ...series([1, 2, 5, 10, 15, 30], [0, 1, 2], 60)].map((seconds) => seconds / 3600);
const HOURLY = SEXAGESIMAL.map((step) => 15 * step).filter((step) => step <= 30);
const DECIMAL = [...FRACTIONS, 1, 2, 5, 10, 30];
const turned = (degrees) => degrees - 360 * Math.round(degrees / 360);

/** Unit vectors, which can be interpolated across the poles and zero longitude. */
const skyNodes = [];
for (let all = new Float64Array(decoded(data.graticule?.bytes ?? "")); all.length; all = all.subarray(2)) {
  const [lon, lat] = [all[0] / RADIAN, all[1] / RADIAN];
  skyNodes.push([Math.cos(lat) * Math.cos(lon), Math.cos(lat) * Math.sin(lon), Math.sin(lat)]);
}

/** The longitude and latitude of a pixel, in degrees. */
function skyAt(x, y) {
  const { nodes } = data.graticule;
  const [[i, u], [j, v]] = [[x, columnCount], [y, rowCount]].map(([pixel, size]) => {
    const place = ((pixel + 0.5) / size) * (nodes - 1);
    const cell = Math.min(Math.max(Math.floor(place), 0), nodes - 2);
    return [cell, place - cell];
  });
  const along = (row, part) => (1 - u) * skyNodes[row * nodes + i][part] + u * skyNodes[row * nodes + i + 1][part];
  const [a, b, c] = [0, 1, 2].map((part) => (1 - v) * along(j, part) + v * along(j + 1, part));
  return [Math.atan2(b, a) * RADIAN, Math.atan2(c, Math.hypot(a, b)) * RADIAN];
}

/** The directions of east and north on a canvas, at the middle of the view. */
function compassPoints() {
  const here = skyAt(camera.x, camera.y);
  const [[eastX, northX], [eastY, northY]] = [[0.1, 0], [0, 0.1]].map(([dx, dy]) => {
    const [lon, lat] = skyAt(camera.x + dx, camera.y + dy);
    return [turned(lon - here[0]) * Math.cos(here[1] / RADIAN), lat - here[1]];
  });
  const sign = Math.sign(eastX * northY - eastY * northX);
  return [[northY, northX], [-eastY, -eastX]].map(([x, y]) => [x, y].map((part) => (sign * part) / Math.hypot(x, y)));
}

function coordinateLabel(degrees, step, axis) {
  if (axis === 0) degrees = ((Math.round(degrees / step) * step) % 360 + 360) % 360;
  const decimals = (size) => Math.max(Math.ceil(-Math.log10(size) - 1e-6), 0);
  if (!data.graticule.hours) return `${degrees.toFixed(decimals(step))}°`;
  const [perDegree, marks] = axis ? [3600, "°′″"] : [240, "hms"];
  const digits = decimals(step * perDegree);
  const seconds = +(Math.abs(degrees) * perDegree).toFixed(digits);
  const two = (value, places = 0) => (value < 10 ? "0" : "") + value.toFixed(places);
  const sign = axis ? (degrees < 0 ? "−" : "+") : "";
  const label = `${sign}${Math.floor(seconds / 3600)}${marks[0]}${two(Math.floor(seconds / 60) % 60)}${marks[1]}`;
  return step * perDegree < 59 ? label + two(seconds % 60, digits) + marks[2] : label;
}

/** Where a coordinate takes a value along a path of samples, as points of the canvas. */
function crossings(path, axis, value) {
  return path.slice(1).flatMap((to, n) => {
    const [before, after] = [path[n], to].map((sample) => turned(sample.world[axis] - value));
    if (before < 0 === after < 0 || !(Math.abs(after - before) < 180)) return [];
    return [to.point.map((end, part) => linear([before, after], [path[n].point[part], end])(0))];
  });
}

/** The `segments` of the lines in view, and their `labels`. */
function skyGrid(view) {
  const across = [Math.max(view.x(-0.5), view.left), Math.min(view.x(columnCount - 0.5), view.right)];
  const up = [Math.min(view.y(-0.5), view.bottom), Math.max(view.y(rowCount - 0.5), view.top)];
  const spread = (ends) => Array.from({ length: GRID_CELLS + 1 }, (_, n) => linear([0, GRID_CELLS], ends)(n));
  const rows = spread(up).map((y) => spread(across).map((x) => ({ point: [x, y], world: skyAt(...view.pixel(x, y)) })));
  const cells = rows.slice(1).flatMap((row, j) => row.slice(1).map((last, i) => [rows[j][i], rows[j][i + 1], last, row[i], rows[j][i]]));
  const known = (samples) => samples.filter((sample) => !Number.isNaN(sample.world[0]));
  const [east] = compassPoints();
  const grid = { segments: [], labels: [] };
  for (const axis of [0, 1]) {
    // Each coordinate is labelled on the edge along which it changes more; or in the middle, if that edge is off the sky.
    const upright = Math.abs(east[1]) > Math.abs(east[0]) !== (axis === 1);
    const line = (n) => (upright ? rows.map((row) => row[n]) : rows[n]);
    const inMargin = known(line(0)).length > GRID_CELLS / 2;
    const edge = line(inMargin ? 0 : GRID_CELLS / 2);
    const origin = known(edge).at(known(edge).length / 2)?.world[axis] ?? 0;
    const range = (samples) => extent(samples.map((sample) => origin + turned(sample.world[axis] - origin)));
    const [[low, high], [first, last]] = [range(rows.flat()), range(edge)];
    const steps = data.graticule.hours ? [HOURLY, SEXAGESIMAL][axis] : DECIMAL;
    const step = steps.find((each) => each >= Math.max((last - first) / 6, (high - low) / 24)) ?? steps.at(-1);
    for (let n = Math.ceil(low / step); n * step <= high; n++) {
      grid.segments.push(...cells.map((cell) => crossings(cell, axis, n * step)).filter((ends) => ends.length === 2));
      const text = coordinateLabel(n * step, step, axis);
      grid.labels.push(...crossings(edge, axis, n * step).map((point) => ({ text, point, upright, inMargin })));
    }
  }
  return grid;
}

function drawGraticule(pen, view) {
  if (!data.graticule) return;
  const { segments, labels } = skyGrid(view);
  Object.assign(pen, { strokeStyle: "#8fa3d038", lineWidth: 1, textAlign: "center" });
  polyline(pen, segments.flatMap((ends) => [...ends, [NaN, NaN]]));
  const taken = [];
  for (const { text, point: [x, y], upright, inMargin } of labels) {
    const [place, half] = [upright ? y : x, pen.measureText(text).width / 2];
    const isNear = (other) => other.upright === upright && Math.abs(other.place - place) < 2 * half + 8;
    if (place < half || place + half > view.right || taken.some(isNear)) continue;
    taken.push({ upright, place });
    pen.save();
    pen.fillStyle = inMargin ? theme("quiet") : "#fff";
    pen.translate(upright && inMargin ? 10 : x, !upright && inMargin ? view.bottom + 12 : y);
    pen.rotate(upright ? -Math.PI / 2 : 0);
    pen.fillText(text, 0, 0);
    pen.restore();
  }
}

function drawCompass(pen, view) {
  if (!data.graticule) return;
  const [x, y] = [view.right - 32, view.top + 32];
  pen.save();
  Object.assign(pen, { strokeStyle: "#fff", fillStyle: "#fff", lineWidth: 1.3, shadowColor: "#000", shadowBlur: 3 });
  Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
  compassPoints().forEach(([dx, dy], axis) => {
    polyline(pen, [[x, y], [x + 17 * dx, y + 17 * dy]]);
    pen.fillText((data.graticule.hours ? "EN" : "lb")[axis], x + 24 * dx, y + 24 * dy);
  });
  pen.restore();
}
