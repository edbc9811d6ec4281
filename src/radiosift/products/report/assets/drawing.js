// Canvases, colour ramps and axes, for the report and the review page.

const NIGHT = "#0c1020";
const RAMPS = {
  heat: [[12, 16, 32], [72, 20, 110], [160, 44, 110], [232, 96, 50], [250, 184, 50], [252, 250, 190]],
  velocity: [[48, 84, 220], [110, 180, 245], [238, 238, 228], [248, 160, 100], [208, 44, 48]],
  signed: [[120, 200, 255], [40, 90, 170], [12, 16, 32], [12, 16, 32], [12, 16, 32], [190, 80, 40], [255, 230, 140]],
  ground: [[16, 21, 40], [66, 74, 98]],
  noise: [[24, 38, 84], [36, 104, 140], [70, 170, 140], [236, 230, 120]],
};

function colour(ramp, fraction) {
  const place = Math.min(Math.max(fraction || 0, 0), 1) * (ramp.length - 1);
  const below = Math.min(Math.floor(place), ramp.length - 2);
  return ramp[below].map((part, i) => Math.round(part + (place - below) * (ramp[below + 1][i] - part)));
}

const css = (rgb) => `rgb(${rgb})`;
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** The parts of an inline legend: "low [ramp] high". */
function legend(ramp, low, high) {
  const bar = element("span", { className: "ramp" });
  bar.style.background = `linear-gradient(to right, ${ramp.map(css)})`;
  return [low, bar, high];
}

/** Clear a canvas and give it the screen's resolution. Drawing is in CSS pixels. */
function prepare(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "10px system-ui, sans-serif";
  return { pen, width, height };
}

/** Values as a bitmap; `shade` turns one into a fraction of the ramp. */
function painted([height, width], values, ramp, shade) {
  const image = new ImageData(width, height);
  values.forEach((value, i) => {
    if (!Number.isNaN(value)) image.data.set([...colour(ramp, shade(value)), 255], 4 * i);
  });
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Paste a bitmap whose pixel i shows cube pixel corner + i * stride; `view` maps to the canvas. */
function paste(pen, view, image, [x, y], stride) {
  const [left, bottom] = [view.x(x - stride / 2), view.y(y - stride / 2)];
  pen.save();
  pen.translate(left, bottom);
  pen.scale(view.x(x + stride / 2) - left, view.y(y + stride / 2) - bottom);
  pen.drawImage(image, 0, 0);
  pen.restore();
}

const linear = ([a, b], [from, to]) => (value) => from + (a === b ? 0.5 : (value - a) / (b - a)) * (to - from);

function ticks([low, high], most) {
  const least = (high - low || 1) / Math.max(most, 2);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least * 0.999);
  const values = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) values.push(+(n * step).toPrecision(10));
  return values.length < 2 && high > low ? ticks([low, high], Math.max(most, 2) + 1) : values;
}

/** Stroke through points, leaving gaps where they are missing. */
function polyline(pen, points) {
  pen.beginPath();
  let down = false;
  for (const [x, y] of points) {
    const known = Number.isFinite(x + y);
    if (known) pen[down ? "lineTo" : "moveTo"](x, y);
    down = known;
  }
  pen.stroke();
}

/** Draw ticks around a plot, and return its view. */
function axes({ pen, width, height }, xRange, yRange) {
  const yTicks = ticks(yRange, height / 32);
  const left = 7 + Math.max(8, ...yTicks.map((tick) => pen.measureText(tick).width));
  const [right, top, bottom] = [width - 4, 5, height - 15];
  const view = { x: linear(xRange, [left, right]), y: linear(yRange, [bottom, top]), left, right, top, bottom };
  pen.fillStyle = theme("quiet");
  pen.strokeStyle = theme("rule");
  pen.textAlign = "right";
  for (const tick of yTicks) {
    pen.fillText(tick, left - 4, view.y(tick) + 3);
    polyline(pen, [[left, view.y(tick)], [right, view.y(tick)]]);
  }
  pen.textAlign = "center";
  const room = Math.max(52, 14 + Math.max(...ticks(xRange, width / 52).map((tick) => pen.measureText(tick).width)));
  for (const tick of ticks(xRange, width / room)) {
    pen.fillText(tick, Math.min(view.x(tick), width - pen.measureText(tick).width / 2), height - 2);
    polyline(pen, [[view.x(tick), bottom], [view.x(tick), bottom + 4]]);
  }
  return view;
}

function drawInside(pen, { left, right, top, bottom }, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
  draw();
  pen.restore();
}

/** The axes of an ellipse matrix, and its angle on a canvas, where y runs down. */
function ellipseAxes(xx, xy, yy) {
  const [mean, gap] = [(xx + yy) / 2, Math.hypot((xx - yy) / 2, xy)];
  return [Math.sqrt(mean + gap), Math.sqrt(Math.max(mean - gap, 0)), -Math.atan2(2 * xy, xx - yy) / 2];
}
