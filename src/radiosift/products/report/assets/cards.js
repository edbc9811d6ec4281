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
  const facts = Object.entries(CARD_FACTS)
    .filter(([name]) => valueAt(name, row) !== null)
    .map(([name, label]) => `${label}\u00a0${withError(name, row)}`);
  const flags = element("div", { className: "quiet" }, formatted("flags", row));
  card.querySelector(".facts").append(facts.join(" · "), flags);
  return card;
}

/** Clear a canvas for a card's picture, whose `shape` pixels start at `corner`, `stride` apart. */
function stampView(canvas, [rows, across], corner, stride) {
  const { pen, width, height } = prepare(canvas);
  const scale = width / (Math.max(rows, across) * stride);
  const [x0, y0] = [across, rows].map((size, axis) => corner[axis] + ((size - 1) * stride) / 2);
  pen.fillStyle = NIGHT;
  pen.fillRect(0, 0, width, height);
  return { pen, scale, height, x: (x) => width / 2 + (x - x0) * scale, y: (y) => height / 2 - (y - y0) * scale };
}

/** Outline the pixels of a picture for whose index `masked` is true. */
function drawMask(view, [rows, across], corner, stride, masked) {
  const { pen } = view;
  const inside = (i, j) => i >= 0 && i < across && j >= 0 && j < rows && masked(j * across + i);
  const at = (i, j) => [view.x(corner[0] + (i - 0.5) * stride), view.y(corner[1] + (j - 0.5) * stride)];
  pen.strokeStyle = "#ffffff80";
  pen.beginPath();
  for (let j = 0; j <= rows; j++) {
    for (let i = 0; i <= across; i++) {
      for (const [di, dj] of [[1, 0], [0, 1]]) {
        if (inside(i, j) === inside(i - dj, j - di)) continue;
        pen.moveTo(...at(i, j));
        pen.lineTo(...at(i + di, j + dj));
      }
    }
  }
  pen.stroke();
}

function drawBeam({ pen, scale, height }) {
  if (!data.beam) return;
  const [[xx, xy], [, yy]] = data.beam;
  const [major, minor, angle] = ellipseAxes(xx, xy, yy);
  const radius = (scale * major) / 2;
  pen.fillStyle = "#ffffffa0";
  pen.beginPath();
  pen.ellipse(radius + 3, height - radius - 3, radius, (scale * minor) / 2, angle, 0, 2 * Math.PI);
  pen.fill();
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
