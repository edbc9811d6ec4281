// The pictures on the card of a line source.

function drawCard(card, row) {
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
  const [low, high] = range.map((value) => onAxis(value * spectral.factor));
  canvas.nextSibling.textContent = known.length ? `${low} to ${high} ${spectral.unit}` : "No pixel above 3σ";
  const plot = drawSpectrum(card, source, [valueAt("z_min", row), valueAt("z_max", row)], data.units.spectrum);
  plot.steps(plot.scaled(unpack(source.error)).map((error) => error * sign), "#e07a30", 1, [2, 2]);
  const what = data.units.spectrum === "Jy" ? plot.unit : `Sum of ${plot.unit || "pixels"}`;
  card.querySelector(".spectrum").nextSibling.textContent = `${what} against ${spectral.unit}`;
}

function drawRejectedCard(card, number) {
  const candidate = data.rejected.cards[number];
  const { intensity, corner, stride, channels } = candidate;
  const peak = Math.max(intensity.high, -intensity.low);
  const canvas = card.querySelector(".intensity");
  const view = stampView(canvas, intensity.shape, corner, stride);
  paste(view.pen, view, bitmap(intensity, RAMPS.velocity, linear([-peak, peak], [0, 1])), corner, stride);
  drawCrosshair(view, rejectedValue("x", number), rejectedValue("y", number));
  canvas.nextSibling.textContent = channels[1] > channels[0] ? `Channels ${channels.join("–")}` : `Channel ${channels[0]}`;
  const { unit } = drawSpectrum(card, candidate, channels, data.units.pixel);
  card.querySelector(".spectrum").nextSibling.textContent = `${unit || "Pixels"} against ${spectral.unit}, raw`;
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

function drawSpectrum(card, { spectrum, corner: [, , first] }, line, unit) {
  const values = unpack(spectrum);
  const places = axisValues.slice(first, first + values.length);
  const plot = spectrumPlot(card.querySelector(".spectrum"), places, values, unit, line.map((channel) => channel - first));
  plot.steps(plot.scaled(values), theme("ink"));
  return plot;
}
