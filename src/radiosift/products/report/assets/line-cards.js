// The pictures on the card of a line source.

/** The card must be in the page, so that its canvases have a size. */
function drawCard(card) {
  const row = Number(card.dataset.row);
  const source = data.cards[row];
  const { intensity, velocity, sign } = source;
  const peak = sign > 0 ? intensity.high : -intensity.low;
  const light = bitmap(intensity, RAMPS.heat, (value) => ((sign * value) / peak + 0.12) / 1.12);
  drawStamp(card.querySelector(".intensity"), source, light, source.corner, true);

  const known = unpack(velocity).filter(Number.isFinite).sort();
  // A few stray pixels must not set the colours. Red is always the receding side.
  const range = [0.02, 0.98].map((share) => known[Math.round(share * (known.length - 1))]);
  const field = bitmap(velocity, RAMPS.velocity, linear(range, inHertz ? [1, 0] : [0, 1]));
  const canvas = card.querySelector(".velocity");
  drawStamp(canvas, source, field, source.box, false);
  const [low, high] = range.map((value) => (value * spectral.factor).toFixed(inHertz ? 2 : 0));
  canvas.nextSibling.textContent = known.length ? `${low} to ${high} ${spectral.unit}` : "No pixel above 3σ";
  drawSpectrum(card.querySelector(".spectrum"), source, row);
}

function drawStamp(canvas, source, image, corner, withBeam) {
  const { stride, box, snr } = source;
  const view = stampView(canvas, source.intensity.shape, source.corner, stride);
  view.pen.imageSmoothingEnabled = withBeam;
  paste(view.pen, view, image, corner, stride);
  const values = unpack(snr);
  drawMask(view, snr.shape, box, stride, (i) => Number.isFinite(values[i]));
  if (withBeam) drawBeam(view);
}

function drawSpectrum(target, source, row) {
  const canvas = prepare(target);
  const { pen } = canvas;
  const { spectrum } = source;
  const [factor, unit] = prefixed(Math.max(spectrum.high, -spectrum.low), data.units.spectrum);
  const [values, errors] = [spectrum, source.error].map((each) => unpack(each).map((v) => v * factor));
  const first = source.corner[2];
  const [low, high] = [Math.min(spectrum.low, 0) * factor, Math.max(spectrum.high, 0) * factor];
  const margin = 0.05 * (high - low);
  const span = extent([axisAt(first - 0.5), axisAt(first + values.length - 0.5)]);
  const view = axes(canvas, span, [low - margin, high + margin]);
  drawInside(pen, view, () => {
    pen.fillStyle = "#4a8ce828";
    shadeChannels(pen, view, valueAt("z_min", row), valueAt("z_max", row));
    pen.strokeStyle = theme("ink");
    polyline(pen, steps(view, first, values));
    pen.strokeStyle = "#e07a30";
    pen.setLineDash([2, 2]);
    polyline(pen, steps(view, first, errors.map((error) => error * source.sign)));
  });
  const what = data.units.spectrum === "Jy" ? unit : `Sum of ${unit || "pixels"}`;
  target.nextSibling.textContent = `${what} against ${spectral.unit}`;
}
