// Moment 0, one channel and the spectrum of a line source.

import { byId } from "./page.js";

const SIDE = 640;
const MARGIN = { left: 56, right: 12, top: 8, bottom: 34 };
const slider = byId("slider");
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
let shown = null;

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
  const place = unit ? `, ${+places[index].toPrecision(6)} ${unit}` : "";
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

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1 || 0;
  return Array.from({ length }, (_, n) => +((first + n) * step).toPrecision(9));
}

function drawSpectrum(index) {
  const canvas = byId("spectrum");
  const { clientWidth: width, clientHeight: height } = canvas;
  const { places, values, label, unit } = shown.spectrum;
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const [start, stop] = [Math.min(...places), Math.max(...places)];
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const [across, up] = [width - MARGIN.left - MARGIN.right, height - MARGIN.top - MARGIN.bottom];
  const x = (place) => MARGIN.left + (across * (place - start)) / (stop - start);
  const y = (value) => MARGIN.top + (up * (high - value)) / (high - low || 1);
  const half = (x(places[1]) - x(places[0])) / 2;

  const [first, last] = [x(places[shown.box[0][0]]) - half, x(places[shown.box[0][1] - 1]) + half];
  pen.fillStyle = colour("raised");
  pen.fillRect(first, MARGIN.top, last - first, up);
  pen.fillStyle = colour("quiet");
  pen.fillRect(MARGIN.left, y(0), across, 0.5);
  Object.assign(pen, { font: "11px system-ui, sans-serif", textAlign: "right", textBaseline: "middle" });
  for (const tick of ticks(low, high, 4)) pen.fillText(tick, MARGIN.left - 8, y(tick));
  pen.textAlign = "center";
  for (const tick of ticks(start, stop, across / 90)) pen.fillText(tick, x(tick), height - 23);

  values.forEach((value, n) => [-half, half].forEach((end) => pen.lineTo(x(places[n]) + end, y(value))));
  // A faint, wide line shows only when it is smoothed.
  const reach = Math.floor((shown.box[0][1] - shown.box[0][0]) / 14);
  Object.assign(pen, { strokeStyle: colour(reach ? "quiet" : "gold"), lineWidth: reach ? 0.6 : 1.4 });
  pen.stroke();
  if (reach) {
    pen.beginPath();
    places.forEach((place, n) => {
      const near = values.slice(Math.max(n - reach, 0), n + reach + 1);
      pen.lineTo(x(place), y(near.reduce((sum, value) => sum + value) / near.length));
    });
    Object.assign(pen, { strokeStyle: colour("gold"), lineWidth: 2 });
    pen.stroke();
  }
  const note = reach ? `; in gold, the mean of ${2 * reach + 1} channels` : "";
  pen.fillText(label + note, MARGIN.left + across / 2, height - 7);
  pen.rotate(-Math.PI / 2);
  pen.fillText(unit, -MARGIN.top - up / 2, 8);
  pen.rotate(Math.PI / 2);
  pen.fillStyle = colour("accent");
  pen.fillRect(x(places[index]) - 1, MARGIN.top, 2, up);
}

function pointAt(event) {
  if (!event.buttons) return;
  const across = event.target.clientWidth - MARGIN.left - MARGIN.right;
  slider.value = Math.round(((event.offsetX - MARGIN.left) / across) * slider.max);
  drawChannel();
}

slider.oninput = drawChannel;
byId("spectrum").onpointerdown = byId("spectrum").onpointermove = pointAt;
addEventListener("resize", drawChannel);
