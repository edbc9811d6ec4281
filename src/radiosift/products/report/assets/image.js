// The page of a continuum image: the image with its Gaussians, and the noise map.

const MAIN_COLUMNS = [
  "id", "target", "name", "ra", "dec", "l", "b", "probability", "association", "snr", "peak", "flux", "sum", "flux_flood",
  "flux_limit", "spectral_index", "major", "kind", "components", "class", "verdict", "judged_as", "score", "flags",
];
const CARD_FACTS = { flux: "flux", sum: "sum", flux_limit: "limit", major: "major", spectral_index: "α" };
const KINDS = [["compact", "#35d6e8"], ["extended", "#ff8a1f"], ["negative", "#ff5f8f"]];

/** `row` is that of its source's card, or -1. `sx` and `sy` are the source's place, if it has other Gaussians. */
const gaussians = [];
for (let all = new Float32Array(decoded(data.gaussians)); all.length; all = all.subarray(10)) {
  const [x, y, xx, xy, yy, peak, row, kind, sx, sy] = all;
  gaussians.push({ x, y, xx, xy, yy, peak, row, kind, sx, sy, axes: ellipseAxes(xx, xy, yy) });
}

const brightest = new Map();
for (const each of gaussians) {
  if (!(Math.abs(brightest.get(each.row)?.peak) >= Math.abs(each.peak))) brightest.set(each.row, each);
}

/** The middle of an extended source may be empty, or lie on another source. */
function brightestPlace(mark) {
  const { x, y } = brightest.get(mark.row) ?? mark;
  return [x, y];
}

const [picture, maskPicture] = [new Image(), new Image()];
// A map that is nearly flat must not have its ripples stretched over the whole ramp.
const noiseRange = [data.logNoise.low, Math.max(data.logNoise.high, data.logNoise.low + Math.log(1.5))];
const noiseMap = bitmap(data.logNoise, RAMPS.noise, linear(noiseRange, [0, 1]));

/** Ellipses of `size` times the FWHM, and a line from each to the middle of its source. */
function drawGaussians(pen, view, shown, size, least, colour) {
  KINDS.forEach(([, style], kind) => {
    pen.strokeStyle = colour ?? style;
    for (const each of shown.filter((each) => each.kind === kind)) {
      const [x, y, [major, minor, angle]] = [view.x(each.x), view.y(each.y), each.axes];
      const joined = !Number.isNaN(each.sx);
      const radius = (axis) => Math.max(((joined ? 1 : size) * axis * view.scale) / 2, least);
      pen.beginPath();
      pen.ellipse(x, y, radius(major), radius(minor), angle, 0, 2 * Math.PI);
      if (joined) {
        pen.moveTo(x, y);
        pen.lineTo(view.x(each.sx), view.y(each.sy));
      }
      pen.stroke();
    }
  });
}

function drawPixels(pen, view) {
  const { stride } = data.picture;
  const corner = [(stride - 1) / 2, (stride - 1) / 2];
  pen.imageSmoothingQuality = "high";
  if (picture.complete) paste(pen, view, picture, corner, stride);
  pen.globalCompositeOperation = "multiply";
  if (state.masked && maskPicture.complete) paste(pen, view, maskPicture, corner, stride);
}

function drawOutlines(pen, view) {
  if (!state.outlines) return;
  const inView = (x, y, radius) => Math.min(x, y, view.right - x, view.bottom - y) > -radius;
  const shown = gaussians.filter((each) => inView(view.x(each.x), view.y(each.y), each.axes[0] * view.scale));
  const crowded = shown.length > 1000;
  pen.lineWidth = shown.length > 10000 ? 0.3 : crowded ? 0.7 : 1.1;
  if (!state.masked) drawGaussians(pen, view, shown, 1.8, crowded ? 2.5 : 4);
  drawRejected(pen, view);
  drawLabels(pen, view);
}

const drawSky = () => drawMap("sky", drawPixels, drawOutlines);

function drawMaps() {
  drawSky();
  drawMap("noise-map", (pen, view) => paste(pen, view, noiseMap, [0, 0], data.logNoise.stride));
  drawHeat();
}

/** Give fluxes the prefix that suits this image, which is easier to read than an exponent. */
function prefixFluxes() {
  const [factor, unit] = prefixed(30 * data.medianNoise, data.units.pixel.startsWith("Jy/beam") ? "Jy" : "");
  for (const column of data.columns.filter((each) => unit && each.unit.startsWith("Jy"))) {
    column.unit = column.unit.replace("Jy", unit);
    column.values = column.values.map((value) => value && value * factor);
  }
}

function startPage() {
  prefixFluxes();
  const [factor, unit] = prefixed(data.medianNoise, data.units.pixel);
  const shown = (rms) => String(+(rms * factor).toPrecision(3));
  if (data.medianNoise) {
    const [low, high] = noiseRange.map((log) => shown(Math.exp(log)));
    byId("rms").textContent = shown(data.medianNoise);
    byId("noise-scale").append(...legend(RAMPS.noise, low, `${high} ${unit}`));
  }
  byId("rms-unit").textContent = `${unit} median rms`;
  byId("keys").append(data.mostGaussians ? `of ${counted(data.mostGaussians)} Gaussians:` : "Gaussian:");
  for (const [name, color] of KINDS.slice(0, gaussians.some((each) => each.kind === 2) ? 3 : 2)) {
    byId("keys").append(element("span", { className: "key", style: `color: ${color}` }), name);
  }
  picture.onload = maskPicture.onload = drawSky;
  [picture.src, maskPicture.src] = [data.picture.url, data.masks];
}
