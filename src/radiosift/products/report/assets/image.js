// The page of a continuum image: the image with its Gaussians, and the noise map.

const MAIN_COLUMNS = [
  "id", "target", "name", "ra", "dec", "l", "b", "probability", "association", "snr", "peak", "flux", "sum", "flux_flood",
  "flux_limit", "spectral_index", "major", "kind", "components", "flags",
];
const CARD_FACTS = { flux: "flux", sum: "sum", major: "major", spectral_index: "α" };
const KINDS = [["compact", "#35d6e8"], ["extended", "#ff8a1f"], ["negative", "#ff5f8f"]];

const decoded = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer;

/** `sx` and `sy` are the place of its source, if that has other Gaussians. */
const gaussians = [];
for (let all = new Float32Array(decoded(data.gaussians)); all.length; all = all.subarray(10)) {
  const [x, y, xx, xy, yy, peak, id, kind, sx, sy] = all;
  gaussians.push({ x, y, xx, xy, yy, peak, id, kind, sx, sy, axes: ellipseAxes(xx, xy, yy) });
}

const picture = new Image();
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

/** Clear a map, draw inside its frame, and add the graticule. */
function drawMap(id, draw) {
  const { pen, width, height } = prepare(byId(id));
  const view = skyView(byId(id));
  drawInside(pen, view, () => {
    pen.fillRect(0, 0, width, height);
    draw(pen, view);
  });
  drawGraticule(pen, view);
}

function drawSky() {
  drawMap("sky", (pen, view) => {
    const { stride } = data.picture;
    pen.imageSmoothingQuality = "high";
    if (picture.complete) paste(pen, view, picture, [(stride - 1) / 2, (stride - 1) / 2], stride);
    if (!byId("outlines").checked) return;
    const inView = (x, y, radius) => Math.min(x, y, view.right - x, view.bottom - y) > -radius;
    const shown = gaussians.filter((each) => inView(view.x(each.x), view.y(each.y), each.axes[0] * view.scale));
    const crowded = shown.length > 1000;
    pen.lineWidth = shown.length > 10000 ? 0.3 : crowded ? 0.7 : 1.1;
    drawGaussians(pen, view, shown, 1.8, crowded ? 2.5 : 4);
    const rings = sourceRows.map((row) => [row, ...ring(view, row)]).filter(([, x, y]) => inView(x, y, 0));
    if (rings.length > 100) return;
    Object.assign(pen, { fillStyle: "#fff", shadowColor: "#000", shadowBlur: 3 });
    for (const [row, x, y, radius] of rings) pen.fillText(valueAt("id", row), x + 0.75 * radius + 4, y - 0.75 * radius - 2);
  });
}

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
  byId("filter").placeholder = "id, name, kind or flag";
  byId("keys").append(data.mostGaussians ? `of ${counted(data.mostGaussians)} Gaussians:` : "Gaussian:");
  for (const [name, color] of KINDS.slice(0, gaussians.some((each) => each.kind === 2) ? 3 : 2)) {
    byId("keys").append(element("span", { className: "key", style: `color: ${color}` }), name);
  }
  byId("outlines").onchange = picture.onload = drawSky;
  picture.src = data.picture.url;
}
