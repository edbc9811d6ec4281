// Moment 0, one channel and the spectrum of a line source.

const SIDE = 640;
const slider = byId("slider");
let [shown, plot] = [null, null];

export function showCube(exhibit) {
  shown = exhibit;
  byId("cube").hidden = !exhibit;
  if (!exhibit) return;
  const { places, values } = exhibit.spectrum;
  const [first, last] = exhibit.box[0];
  const line = values.slice(first, last).map(Math.abs);
  slider.max = places.length - 1;
  slider.value = turned(first + line.indexOf(Math.max(...line)));
  drawPlane(byId("moment"), exhibit.moment, 0);
  drawChannel();
}

export function stepChannel(steps) {
  slider.valueAsNumber += steps;
  drawChannel();
}

// Between channels and the slider, which rises with the axis whichever way the cube runs.
function turned(index) {
  const { places } = shown.spectrum;
  return places[0] > places.at(-1) ? places.length - 1 - index : index;
}

function drawChannel() {
  if (!shown) return;
  const { places, channels, label } = shown.spectrum;
  const index = turned(slider.valueAsNumber);
  const unit = label.match(/\((.*)\)/)?.[1];
  const place = unit ? `, ${toChannel(places[index], places)} ${unit}` : "";
  byId("place").textContent = `Channel ${channels[index]}${place} (↑ ↓)`;
  drawPlane(byId("channel"), shown.channels, (places.length - 1 - index) * shown.side);
  drawSpectrum(index);
}

function drawPlane(canvas, picture, top) {
  const { side, box } = shown;
  const [, [bottom, upper], [left, right]] = box.map((ends) => ends.map((end) => (end * SIDE) / side));
  canvas.width = canvas.height = SIDE;
  const pen = canvas.getContext("2d");
  pen.imageSmoothingEnabled = false;
  pen.drawImage(picture, 0, top, side, side, 0, 0, SIDE, SIDE);
  Object.assign(pen, { strokeStyle: "#ffffff90", lineWidth: 2 });
  pen.setLineDash([8, 8]);
  pen.strokeRect(left, SIDE - upper, right - left, upper - bottom);
}

function drawSpectrum(index) {
  const { places, values, label, unit } = shown.spectrum;
  const [first, stop] = shown.box[0];
  plot = spectrumPlot(byId("spectrum"), places, values, unit, [first, stop - 1]);
  // A faint, wide line shows only when it is smoothed.
  const reach = Math.floor((stop - first) / 14);
  const smooth = values.map((_, n) => values.slice(Math.max(n - reach, 0), n + reach + 1))
    .map((near) => near.reduce((sum, value) => sum + value) / near.length);
  if (reach) plot.steps(plot.scaled(values), theme("quiet"), 0.6);
  plot.steps(plot.scaled(smooth), theme("gold"), 1.6);
  plot.pen.fillStyle = theme("accent");
  plot.pen.fillRect(plot.x(index) - 1, plot.view.top, 2, plot.view.bottom - plot.view.top);
  const note = reach ? `; in gold, the mean of ${2 * reach + 1} channels` : "";
  byId("axes").textContent = `${plot.unit} against ${label[0].toLowerCase()}${label.slice(1)}${note}`;
}

function pointAt(event) {
  if (!event.buttons) return;
  slider.value = Math.round(linear([plot.view.left, plot.view.right], [-0.5, +slider.max + 0.5])(event.offsetX));
  drawChannel();
}

slider.oninput = drawChannel;
byId("spectrum").onpointerdown = byId("spectrum").onpointermove = pointAt;
addEventListener("resize", drawChannel);
