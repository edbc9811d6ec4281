// The page of a spectral-line cube: its sky map and noise spectrum.

const MAIN_COLUMNS = [
  "id", "target", "name", "ra", "dec", "l", "b", "probability", "snr", "velocity", "w20", "flux", "sum", "flux_limit",
  "mass_hi", "major", "inclination", "verdict", "judged_as", "score", "flags",
];
const CARD_FACTS = { velocity: "v", w20: "W20", flux: "flux", sum: "sum", flux_limit: "limit" };
// The colours of what the masks leave end at this signal-to-noise.
const LEFTOVER_SNR = 10;
// Channels are marked as having less weight below this.
const LOW_WEIGHT = 0.8;
const [STRIPE_COLOUR, WEIGHT_COLOUR, BLANK_COLOUR] = ["#e07a30", "#a06be0", "#e04848"];

const inHertz = data.units.axis === "Hz";
const spectral = { factor: inHertz ? 1e-6 : 1, unit: inHertz ? "MHz" : data.units.axis };
const axisValues = data.axis.map((value) => value * spectral.factor);

const onAxis = (value) => toChannel(value, axisValues);

const sourceAxis = sourceRows.map((row) => placeOf(axisValues, valueAt("z", row)));
const sourceRange = extent(sourceAxis);
const stamps = new Map();
const ground = bitmap(data.noiseMap, RAMPS.ground, (rms) => Math.log2(rms / data.noiseMap.low) / 2);

const baselines = data.baselines && bitmap(data.baselines, [[40, 190, 150], [40, 190, 150]], () => 0);
const leftovers = data.leftovers && bitmap(data.leftovers, RAMPS.signed, (value) => 0.5 + Math.sinh(value) / LEFTOVER_SNR / 2);
const brightestPlace = ({ x, y }) => [x, y];

function stamp(row) {
  const { snr } = data.cards[row];
  const shade = (value) => Math.asinh(value / 3) / Math.asinh(Math.max(snr.high, 12) / 3);
  if (!stamps.has(row)) stamps.set(row, bitmap(snr, RAMPS.heat, shade));
  return stamps.get(row);
}

function drawSources(pen, view) {
  paste(pen, view, ground, [0, 0], data.noiseMap.stride);
  if (baselines) {
    const { stride } = data.baselines;
    pen.globalAlpha = 0.3;
    paste(pen, view, baselines, [(stride - 1) / 2, (stride - 1) / 2], stride);
    pen.globalAlpha = 1;
  }
  pen.globalCompositeOperation = "lighten";
  // A source that is smaller than the least ring is not worth decoding.
  for (const { row } of marksInView(view).filter((mark) => mark.row !== undefined && ring(view, mark)[2] > 3)) {
    paste(pen, view, stamp(row), data.cards[row].box, data.cards[row].stride);
  }
}

function drawRings(pen, view) {
  for (const mark of marksInView(view).filter(isSource).reverse()) {
    const fraction = linear(sourceRange, inHertz ? [1, 0] : [0, 1])(sourceAxis[mark.row]);
    pen.strokeStyle = mark.row === undefined ? UNSEARCHED : css(colour(RAMPS.velocity, fraction));
    pen.beginPath();
    pen.arc(...ring(view, mark), 0, 2 * Math.PI);
    pen.stroke();
  }
  drawRejected(pen, view);
  drawLabels(pen, view);
}

function drawLeftovers(pen, view) {
  pen.imageSmoothingEnabled = false;
  if (leftovers) return paste(pen, view, leftovers, data.leftovers.corner, data.leftovers.stride);
  const [across, up, snr] = data.unlisted;
  for (let n = snr.length - 1; n >= 0; n--) {
    pen.fillStyle = css(colour(RAMPS.signed, 0.5 + snr[n] / LEFTOVER_SNR / 2));
    pen.fillRect(view.x(across[n]) - 2, view.y(up[n]) - 2, 4, 4);
  }
}

/** The search takes channels in groups, so it may leave out a few at each end of a region's range. */
function isSearched(channel) {
  const spare = data.noiseSpectrum[channel] === null ? data.binning - 1 : 0;
  const holds = ([first, last]) => channel >= first + spare * (first > 0) && channel <= last - spare * (last < channelCount - 1);
  return data.area?.channels.some(holds) ?? true;
}

const noiseSpectrum = data.noiseSpectrum.map((rms, channel) => (isSearched(channel) ? rms : null));
const channelsWhere = (test) => axisValues.map((_, channel) => channel).filter(test);
const CHANNEL_KINDS = {
  unsearched: channelsWhere((channel) => !isSearched(channel)),
  blank: channelsWhere((channel) => isSearched(channel) && noiseSpectrum[channel] === null),
  striped: channelsWhere((channel) => isSearched(channel) && data.stripes[channel] !== null),
  light: channelsWhere((channel) => isSearched(channel) && data.weights[channel] < LOW_WEIGHT),
};
const knownNoise = noiseSpectrum.filter((rms) => rms !== null).sort((a, b) => a - b);
const medianNoise = knownNoise[knownNoise.length >> 1];
const [noiseFactor, noiseUnit] = prefixed(medianNoise, data.units.pixel);

/** Join channels that follow each other into [first, last] runs. */
function runsOf(channels) {
  const runs = [];
  for (const channel of channels) {
    if (runs.at(-1)?.[1] === channel - 1) runs.at(-1)[1] = channel;
    else runs.push([channel, channel]);
  }
  return runs;
}

function drawNoise() {
  const cleaned = noiseSpectrum.map((rms) => rms && rms * noiseFactor);
  const raw = cleaned.map((rms, channel) => rms && rms * (data.stripes[channel] ?? 1));
  const median = medianNoise * noiseFactor;
  // A few ruined channels must not flatten the rest.
  const top = knownNoise.length ? Math.max(Math.min(1.15 * extent(raw)[1], 5 * median), 1.3 * median) : 1;
  const plot = channelPlot(byId("noise"), axisValues, [0, top]);
  const { pen, view } = plot;
  const styles = { unsearched: hatching(pen), blank: `${BLANK_COLOUR}66`, striped: `${STRIPE_COLOUR}30`, light: `${WEIGHT_COLOUR}20` };
  for (const [kind, channels] of Object.entries(CHANNEL_KINDS)) for (const run of runsOf(channels)) plot.shade(...run, styles[kind]);
  for (const channel of CHANNEL_KINDS.light) {
    plot.shade(channel, channel, WEIGHT_COLOUR, view.top, view.top + 4 + 24 * (1 - data.weights[channel]));
  }
  pen.fillStyle = theme("quiet");
  for (const value of sourceAxis) pen.fillRect(view.x(value), view.bottom - 7, 0.7, 7);
  if (CHANNEL_KINDS.striped.length) plot.steps(raw, STRIPE_COLOUR, 1.4);
  plot.steps(cleaned, theme("accent"), 1.4);
}

function drawMaps() {
  drawMap("sky", drawSources, drawRings);
  drawMap("leftovers", drawLeftovers, drawRejected);
  drawHeat();
  drawNoise();
}

function startPage() {
  const [low, high] = sourceRange.map(onAxis);
  const rings = inHertz ? RAMPS.velocity.slice().reverse() : RAMPS.velocity;
  if (sourceRows.length > 1) byId("ring-scale").append("Rings: ", ...legend(rings, low, `${high} ${spectral.unit}.`));
  byId("rms").textContent = knownNoise.length ? (medianNoise * noiseFactor).toPrecision(3) : "–";
  byId("rms-unit").textContent = `${noiseUnit} median rms`;
  byId("noise-scale").textContent = `${noiseUnit || "rms"} against ${spectral.unit}`;
  byId("leftover-scale").append(...legend(RAMPS.signed, `−${LEFTOVER_SNR}`, `${LEFTOVER_SNR}σ`));
  byId("leftover-about").textContent = leftovers
    ? "The strongest signal-to-noise along each line of sight, outside the masks and after cleaning. Noise alone reaches about 4 or 5."
    : "The cube is too large to read again, so this has the peaks that the search found outside the masks, by signal-to-noise.";
  for (const [kind, color, words] of [
    ["striped", STRIPE_COLOUR, "had stripes subtracted; the upper line is their noise before"],
    ["light", WEIGHT_COLOUR, "had less weight; the longer the bar, the less"],
    ["blank", BLANK_COLOUR, "had no data"],
    ["unsearched", UNSEARCHED, "lay outside the region"],
  ]) {
    const { length } = CHANNEL_KINDS[kind];
    const key = element("span", { className: "key", style: `color: ${color}` });
    if (length) byId("channel-keys").append(element("span", {}, key, `${counted(length)} ${plural(length, "channel")} ${words}. `));
  }
}
