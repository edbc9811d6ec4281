// A card for each source. Cards are made only as they scroll into view.

const CARDS_AT_ONCE = 12;
const gallery = { rows: [], shown: 0 };

function blankCard(mark, template) {
  const card = Object.assign(byId(template).content.firstElementChild.cloneNode(true), { mark });
  card.querySelector("h3").textContent = markTitle(mark);
  return card;
}

function makeCard(mark) {
  if (!isSource(mark)) return makeRejectedCard(mark);
  const [card, { row }] = [blankCard(mark, "card"), mark];
  card.dataset.row = row;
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
  for (const [name, label] of Object.entries({ class: "", judged_as: "judged ", score: "score ", verdict: "" })) {
    const value = valueAt(name, row);
    const className = `chance said${value === "reject" ? " doubtful" : ""}`;
    if (value !== null) flags.before(" ", element("span", { className, title: columns.get(name).about }, label + value));
  }
  return card;
}

/** The card must be in the page, so that its canvases have a size. */
const paintCard = (card) => (isSource(card.mark) ? drawCard : drawRejectedCard)(card, card.mark.row ?? card.mark.rejected);

function galleryCard(mark) {
  const card = Object.assign(makeCard(mark), { onclick: () => changeView({ card: mark.key }) });
  if (!isSource(mark)) makeFocusable(card);
  painter.observe(card);
  return card;
}

/** Let the keyboard reach something that can be clicked. */
function makeFocusable(target) {
  target.tabIndex = 0;
  target.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    // The same key press would otherwise go on to close the dialog.
    event.preventDefault();
    target.click();
  });
  return target;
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

function drawCrosshair({ pen, x, y }, pixelX, pixelY) {
  Object.assign(pen, { strokeStyle: "#35d6e8", lineWidth: 1.5 });
  for (const [dx, dy] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
    polyline(pen, [7, 15].map((reach) => [x(pixelX) + dx * reach, y(pixelY) + dy * reach]));
  }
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

const showDetail = (row) => changeView({ card: marks[row].key });

function detailedCard(mark) {
  const [table, row] = isSource(mark) ? [columns, mark.row] : [rejectedColumns, mark.rejected];
  const names = [...table.keys()].filter((name) => !/_err$|^(id|name|flags)$/.test(name));
  const entries = names.map((name) =>
    element("div", { title: table.get(name).about }, element("dt", {}, name), element("dd", {}, withError(name, row, table))));
  const card = makeCard(mark);
  card.append(element("dl", {}, ...entries));
  return card;
}

function openDetail() {
  const dialog = byId("detail");
  const mark = marks.find((each) => each.key === state.card);
  if (!mark) return dialog.close();
  const hasCard = mark.row !== undefined || !isSource(mark);
  const card = hasCard ? detailedCard(mark) : blankCard(mark, "no-card");
  card.querySelector(".bar").append(element("button", { onclick: () => changeView({ card: "" }) }, "Close"));
  dialog.replaceChildren(card);
  if (!dialog.open) dialog.showModal();
  if (hasCard) paintCard(card);
}

// Canvases far from the screen are emptied, or a long scroll would exhaust the memory.
const painter = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) paintCard(target);
    else for (const canvas of target.querySelectorAll("canvas")) canvas.width = canvas.height = 1;
  }
}, { rootMargin: "1000px" });

const feeder = new IntersectionObserver((entries) => entries.at(-1).isIntersecting && addCards(), { rootMargin: "600px" });

function addCards() {
  feeder.disconnect();
  const rows = gallery.rows.slice(gallery.shown, (gallery.shown += CARDS_AT_ONCE));
  byId("cards").append(...rows.map((row) => galleryCard(marks[row])));
  if (gallery.shown < gallery.rows.length) feeder.observe(byId("more"));
}

function showCards(rows) {
  Object.assign(gallery, { rows, shown: 0 });
  for (const card of byId("cards").children) painter.unobserve(card);
  byId("cards").replaceChildren();
  addCards();
}

function repaintCards() {
  painter.disconnect();
  for (const card of document.querySelectorAll("#cards .card, #rejected-cards .card")) painter.observe(card);
  if (document.querySelector("dialog[open] canvas")) paintCard(byId("detail").firstChild);
}

function startCards() {
  const dialog = byId("detail");
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.onclose = () => dialog.open || changeView({ card: "" });
  onView(["card"], openDetail);
}
