// The spectrum of a source, on the report's cards and on the review page.

/** The place of a fractional channel on an axis that has these places for whole ones. */
function placeOf(places, channel) {
  const below = Math.min(Math.max(Math.floor(channel), 0), places.length - 2);
  return places[below] + (channel - below) * (places[below + 1] - places[below]);
}

/** A place on an axis, with enough decimals to show a third of a channel. */
function toChannel(place, places) {
  return place.toFixed(Math.max(Math.ceil(-Math.log10((Math.abs(places[1] - places[0]) || 1) / 3)), 0));
}

/** Draw axes for channels at `places`. The plot that is returned can step and shade along them. */
function channelPlot(canvas, places, range) {
  const prepared = prepare(canvas);
  const view = axes(prepared, extent([-0.5, places.length - 0.5].map((end) => placeOf(places, end))), range);
  const { pen } = prepared;
  const x = (channel) => view.x(placeOf(places, channel));
  return {
    pen,
    view,
    x,
    /** A histogram-style line, with gaps where values are missing. */
    steps(values, style, width = 1, dash = []) {
      const points = Array.from(values).flatMap((value, i) => [-0.5, 0.5].map((edge) => [x(i + edge), view.y(value ?? NaN)]));
      drawInside(pen, view, () => {
        Object.assign(pen, { strokeStyle: style, lineWidth: width });
        pen.setLineDash(dash);
        polyline(pen, points);
      });
    },
    /** From one channel to another, inclusive. */
    shade(first, last, style, top = view.top, bottom = view.bottom) {
      const [left, right] = extent([x(first - 0.5), x(last + 0.5)]);
      pen.fillStyle = style;
      drawInside(pen, view, () => pen.fillRect(left, top, Math.max(right - left, 1), bottom - top));
    },
  };
}

/** Start a plot of `values` in `unit`, with the channels of the `line` shaded. `factor` scales values for it. */
function spectrumPlot(canvas, places, values, unit, line) {
  const [low, high] = extent([0, ...values]);
  const [factor, shownUnit] = prefixed(Math.max(high, -low), unit);
  const margin = 0.05 * (high - low);
  const plot = channelPlot(canvas, places, [factor * (low - margin), factor * (high + margin)]);
  plot.shade(...line, "#4a8ce828");
  return { ...plot, unit: shownUnit, scaled: (some) => Array.from(some, (value) => (value ?? NaN) * factor) };
}
