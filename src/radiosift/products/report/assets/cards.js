// A card for each source. Cards are made only as they scroll into view.

const CARDS_AT_ONCE = 12;
const gallery = { rows: [], shown: 0 };
const cardTitle = (row) => `${valueAt("id", row)} · ${valueAt("name", row)}`;

function makeCard(row) {
  const card = byId("card").content.firstElementChild.cloneNode(true);
  card.dataset.row = row;
  card.querySelector("h3").textContent = cardTitle(row);
  const chance = card.querySelector(".chance");
  const probability = valueAt("probability", row);
  chance.textContent = `S/N ${formatted("snr", row)}`;
  if (probability !== null) chance.prepend(`p ${formatted("probability", row)} · `);
  chance.classList.toggle("doubtful", (probability ?? 0) < 0.9);
  const facts = Object.entries({ velocity: "v", w20: "W20", flux: "flux" })
    .filter(([name]) => valueAt(name, row) !== null)
    .map(([name, label]) => `${label}\u00a0${withError(name, row)}`);
  const flags = element("div", { className: "quiet" }, formatted("flags", row));
  card.querySelector(".facts").append(facts.join(" · "), flags);
  return card;
}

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
  const { pen, width, height } = prepare(canvas);
  const { stride, box, snr } = source;
  const [rows, across] = source.intensity.shape;
  const scale = width / (Math.max(rows, across) * stride);
  const [x0, y0] = [across, rows].map((size, axis) => source.corner[axis] + ((size - 1) * stride) / 2);
  const view = { x: (x) => width / 2 + (x - x0) * scale, y: (y) => height / 2 - (y - y0) * scale };
  pen.fillStyle = NIGHT;
  pen.fillRect(0, 0, width, height);
  pen.imageSmoothingEnabled = withBeam;
  paste(pen, view, image, corner, stride);

  const [values, wide] = [unpack(snr), snr.shape[1]];
  const inside = (i, j) => i >= 0 && i < wide && Number.isFinite(values[j * wide + i]);
  const at = (i, j) => [view.x(box[0] + (i - 0.5) * stride), view.y(box[1] + (j - 0.5) * stride)];
  pen.strokeStyle = "#ffffff80";
  pen.beginPath();
  for (let j = 0; j <= snr.shape[0]; j++) {
    for (let i = 0; i <= wide; i++) {
      for (const [di, dj] of [[1, 0], [0, 1]]) {
        if (inside(i, j) === inside(i - dj, j - di)) continue;
        pen.moveTo(...at(i, j));
        pen.lineTo(...at(i + di, j + dj));
      }
    }
  }
  pen.stroke();
  if (withBeam && data.beam) drawBeam(pen, scale, height);
}

function drawBeam(pen, scale, height) {
  const [[xx, xy], [, yy]] = data.beam;
  const [major, minor] = [1, -1].map(
    (sign) => (scale / 2) * Math.sqrt((xx + yy) / 2 + sign * Math.hypot((xx - yy) / 2, xy)));
  pen.fillStyle = "#ffffffa0";
  pen.beginPath();
  pen.ellipse(major + 3, height - major - 3, major, minor, -Math.atan2(2 * xy, xx - yy) / 2, 0, 2 * Math.PI);
  pen.fill();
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

function showDetail(row) {
  const [dialog, card] = [byId("detail"), makeCard(row)];
  const names = [...columns.keys()].filter((name) => !/_err$|^(id|name|flags)$/.test(name));
  const entries = names.map((name) =>
    element("div", { title: columns.get(name).about }, element("dt", {}, name), element("dd", {}, withError(name, row))));
  card.querySelector(".bar").append(element("button", { onclick: () => dialog.close() }, "Close"));
  card.append(element("dl", {}, ...entries));
  dialog.replaceChildren(card);
  if (!dialog.open) dialog.showModal();
  drawCard(card);
}

// Canvases far from the screen are emptied, or a long scroll would exhaust the memory.
const painter = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) drawCard(target);
    else for (const canvas of target.querySelectorAll("canvas")) canvas.width = canvas.height = 1;
  }
}, { rootMargin: "1000px" });

const feeder = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && addCards(), { rootMargin: "600px" });

function addCards() {
  feeder.disconnect();
  for (const row of gallery.rows.slice(gallery.shown, (gallery.shown += CARDS_AT_ONCE))) {
    const card = Object.assign(makeCard(row), { onclick: () => showDetail(row) });
    painter.observe(byId("cards").appendChild(card));
  }
  if (gallery.shown < gallery.rows.length) feeder.observe(byId("more"));
}

function showCards(rows) {
  Object.assign(gallery, { rows, shown: 0 });
  painter.disconnect();
  byId("cards").replaceChildren();
  addCards();
}

function repaintCards() {
  painter.disconnect();
  for (const card of byId("cards").children) painter.observe(card);
  if (byId("detail").open) drawCard(byId("detail").firstChild);
}
