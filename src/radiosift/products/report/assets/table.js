// The sortable table. Only the rows in view are in the page.

const ROW_HEIGHT = parseFloat(theme("row"));
const ROWS_AT_ONCE = 40;
const listing = { rows: [], sortBy: "id", direction: 1, first: 0 };

function shownColumns() {
  if (byId("all-columns").checked) return [...columns.keys()];
  const known = (name) => columns.get(name)?.values.some((value) => value !== null);
  return MAIN_COLUMNS.map((name) => (name === "velocity" && !known(name) ? "frequency" : name)).filter(known);
}

const alignment = (name) => ({ className: ["target", "name", "kind", "flags"].includes(name) ? "text" : "" });

function drawHead() {
  const cells = shownColumns().map((name) => {
    const { about, unit } = columns.get(name);
    const button = element("button", { name, onclick: () => sortBy(name) }, element("span", {}, name), element("small", {}, unit));
    const cell = element("th", { title: about, ...alignment(name) }, button);
    if (name === listing.sortBy) cell.setAttribute("aria-sort", listing.direction > 0 ? "ascending" : "descending");
    return cell;
  });
  document.querySelector("thead").replaceChildren(element("tr", {}, ...cells));
}

function firstRowWanted() {
  return Math.max(10 * Math.floor(byId("scroller").scrollTop / ROW_HEIGHT / 10) - 10, 0);
}

function drawRows() {
  const [names, first] = [shownColumns(), (listing.first = firstRowWanted())];
  const rows = listing.rows.slice(first, first + ROWS_AT_ONCE).map((row) =>
    element(
      "tr",
      { tabIndex: 0, onclick: () => showDetail(row), onkeydown: (event) => openOnEnter(event, row) },
      ...names.map((name) => element("td", alignment(name), formatted(name, row))),
    ));
  const spacer = (count) => element("tr", { style: `height: ${count * ROW_HEIGHT}px` });
  const after = Math.max(listing.rows.length - first - rows.length, 0);
  document.querySelector("tbody").replaceChildren(spacer(first), ...rows, spacer(after));
}

function openOnEnter(event, row) {
  if (event.key !== "Enter") return;
  // The same key press would otherwise go on to close the dialog.
  event.preventDefault();
  showDetail(row);
}

function sortBy(name) {
  listing.direction = listing.sortBy === name ? -listing.direction : 1;
  listing.sortBy = name;
  refreshListing();
  document.querySelector("th[aria-sort] button").focus({ preventScroll: true });
}

/** Filter and sort the table, and the cards with it. Masked values go last either way. */
function refreshListing() {
  const wanted = byId("filter").value.trim().toLowerCase();
  const isId = /^\d+$/.test(wanted) && columns.get("id").values.includes(Number(wanted));
  const matches = (row) =>
    isId
      ? valueAt("id", row) === Number(wanted)
      : `${valueAt("name", row)} ${valueAt("target", row) ?? ""} ${valueAt("kind", row) ?? ""} ${formatted("flags", row)}`.toLowerCase().includes(wanted);
  const { values } = columns.get(listing.sortBy);
  listing.rows = sourceRows.filter(matches).sort((a, b) =>
    (values[a] === null) - (values[b] === null) ||
    listing.direction * ((values[a] > values[b]) - (values[a] < values[b])));
  byId("shown").textContent = wanted ? `${listing.rows.length} of ${sourceRows.length}` : "";
  byId("scroller").scrollTop = 0;
  drawHead();
  drawRows();
  showCards(listing.rows);
}

function startTable() {
  byId("filter").oninput = byId("all-columns").onchange = refreshListing;
  byId("scroller").onscroll = () => firstRowWanted() !== listing.first && drawRows();
  refreshListing();
}
