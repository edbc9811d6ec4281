// The page of a spectral-line cube: its sky map and noise spectrum.

const MAIN_COLUMNS = [
  "id", "name", "ra", "dec", "l", "b", "probability", "snr", "velocity", "w20", "flux",
  "mass_hi", "major", "inclination", "flags",
];
const CARD_FACTS = { velocity: "v", w20: "W20", flux: "flux" };

const inHertz = data.units.axis === "Hz";
const spectral = { factor: inHertz ? 1e-6 : 1, unit: inHertz ? "MHz" : data.units.axis };
const axisValues = data.axis.map((value) => value * spectral.factor);

function axisAt(channel) {
  const below = Math.min(Math.max(Math.floor(channel), 0), axisValues.length - 2);
  return axisValues[below] + (channel - below) * (axisValues[below + 1] - axisValues[below]);
}

const sourceAxis = sourceRows.map((row) => axisAt(valueAt("z", row)));
const sourceRange = extent(sourceAxis);
const stamps = new Map();
const ground = bitmap(data.noiseMap, RAMPS.ground, (rms) => Math.log2(rms / data.noiseMap.low) / 2);

/** The points of a histogram-style line over consecutive channels. */
function steps(view, first, values) {
  return Array.from(values).flatMap((value, i) =>
    [-0.5, 0.5].map((edge) => [view.x(axisAt(first + i + edge)), view.y(value ?? NaN)]));
}

/** Shade from one channel to another, inclusive. */
function shadeChannels(pen, view, first, last) {
  const [a, b] = [view.x(axisAt(first - 0.5)), view.x(axisAt(last + 0.5))];
  pen.fillRect(Math.min(a, b), view.top, Math.max(Math.abs(b - a), 1), view.bottom - view.top);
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

function drawNoise() {
  const canvas = prepare(byId("noise"));
  const { pen } = canvas;
  const known = data.noiseSpectrum.filter((rms) => rms !== null).sort((a, b) => a - b);
  const median = known[known.length >> 1];
  const [factor, unit] = prefixed(median, data.units.pixel);
  byId("rms").textContent = known.length ? (median * factor).toPrecision(3) : "–";
  byId("rms-unit").textContent = `${unit} median rms`;
  byId("noise-scale").textContent = `${unit || "rms"} against ${spectral.unit}`;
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

function drawMaps() {
  drawSky();
  drawHeat();
  drawNoise();
}

function startPage() {
  const ends = sourceRange.map((value) => value.toFixed(inHertz ? 2 : 0));
  if (sourceRows.length > 1) {
    byId("ring-scale").append("Rings: ", ...legend(RAMPS.velocity, ends[0], `${ends[1]} ${spectral.unit}.`));
  }
  byId("projection").onchange = drawHeat;
}
