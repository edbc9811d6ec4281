// The pictures on the card of a source in an image: data, model and residual.

const RESIDUAL_SIGMA = 5;

/** The data and the model of all Gaussians, in units of the noise, and which pixels are masked. */
function stampOf(row) {
  return decodedStamp(data.cards[row]);
}

function decodedStamp({ corner, stride, shape, rms, bytes }) {
  const codes = new Uint16Array(decoded(bytes));
  const pixels = Float64Array.from(codes, (code) =>
    code > 1 ? Math.sinh(((code >> 1) - 2 ** 14) / data.codesPerAsinh) : NaN);
  const model = new Float64Array(codes.length);
  const half = (Math.max(...shape) * stride) / 2;
  const near = (each) => Math.hypot(each.x - corner[0] - half, each.y - corner[1] - half) < 1.5 * half + 2.5 * each.axes[0];
  for (const { x, y, xx, xy, yy, peak } of gaussians.filter(near)) {
    const steepness = (4 * Math.LN2) / (xx * yy - xy * xy);
    for (let i = 0; i < model.length; i++) {
      const [dx, dy] = [corner[0] + (i % shape[1]) * stride - x, corner[1] + Math.floor(i / shape[1]) * stride - y];
      model[i] += (peak / rms) * Math.exp(-steepness * (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy));
    }
  }
  return { pixels, model, masked: (i) => (codes[i] & 1) === 1 };
}

function drawCard(card, row) {
  const own = gaussians.filter((each) => each.row === row);
  drawStamps(card, data.cards[row], own, own[0]?.kind === 2 ? -1 : 1);
}

/** Its residual has what the listed sources leave, so the candidate stays in it. */
function drawRejectedCard(card, number) {
  const value = (name) => rejectedValue(name, number);
  for (const view of drawStamps(card, data.rejected.cards[number], null, value("snr") < 0 ? -1 : 1)) {
    drawCrosshair(view, value("x"), value("y"));
  }
}

/** The colours suit the mask of the source whose Gaussians are `own`. Without those, they suit what masks leave. */
function drawStamps(card, stamp, own, sign) {
  const { corner, stride, shape } = stamp;
  const { pixels, model, masked } = decodedStamp(stamp);
  const counts = (_, i) => masked(i) === Boolean(own);
  const top = Math.max(extent(pixels.filter(counts).map((value) => sign * value))[1], 5);
  const stretch = linear([Math.asinh(-1 / 4), Math.asinh(top / 4)], [0, 1]);
  const light = (value) => stretch(Math.asinh((sign * value) / 4));
  const residual = pixels.map((value, i) => value - model[i]);
  const range = Math.max(Math.round(Math.max(...extent(residual.filter(counts)).map(Math.abs))), RESIDUAL_SIGMA);

  const show = (name, values, ramp, shade) => {
    const view = stampView(card.querySelector(name), shape, corner, stride);
    paste(view.pen, view, painted(shape, values, ramp, shade), corner, stride);
    return view;
  };
  const first = show(".pixels", pixels, RAMPS.heat, light);
  drawMask(first, shape, corner, stride, masked);
  drawBeam(first);
  const second = show(".model", model, RAMPS.heat, light);
  drawGaussians(second.pen, second, own ?? [], 1, 1, KINDS[0][1]);
  const third = show(".residual", residual, RAMPS.velocity, linear([-range, range], [0, 1]));
  card.querySelector(".residual").nextSibling.textContent = `Residual, ±${range}σ`;
  return [first, third];
}
