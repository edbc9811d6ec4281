// The sortable table. Only the rows in view are in the page.

const ROW_HEIGHT = parseFloat(theme("row"));
const ROWS_AT_ONCE = 40;
const listing = { rows: [], sortBy: "id", direction: 1 };
const drawnRows = new Map();

function shownColumns() {
  if (state["all-columns"]) return [...columns.keys()];
  const known = (name) => columns.get(name)?.values.some((value) => value !== null);
  return MAIN_COLUMNS.map((name) => (name === "velocity" && !known(name) ? "frequency" : name)).filter(known);
}

const alignment = (name) => ({ className: [...NAME_COLUMNS, ...WORD_COLUMNS, "flags"].includes(name) ? "text" : "" });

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

function makeRow(row, names) {
  const cells = names.map((name) => element("td", alignment(name), formatted(name, row)));
  const made = makeFocusable(element("tr", { onclick: () => showDetail(row) }, ...cells));
  made.addEventListener("keydown", (event) => {
    const next = { ArrowDown: made.nextElementSibling, ArrowUp: made.previousElementSibling }[event.key];
    if (next?.tabIndex !== 0) return;
    event.preventDefault();
    next.focus();
  });
  // A held key moves the focus faster than scroll events arrive.
  made.onfocus = () => drawRows(listing.rows.indexOf(row));
  return made;
}

/** Draw the rows around a place in the listing. Those that are there already stay, and so does the focus. */
function drawRows(place = byId("scroller").scrollTop / ROW_HEIGHT) {
  const first = Math.max(Math.floor(place) - 15, 0);
  const [names, wanted] = [shownColumns(), listing.rows.slice(first, first + ROWS_AT_ONCE)];
  for (const [row, made] of drawnRows) {
    if (wanted.includes(row)) continue;
    if (made === document.activeElement) byId("scroller").focus({ preventScroll: true });
    made.remove();
    drawnRows.delete(row);
  }
  const [above, below] = document.querySelectorAll(".spacer");
  let previous = above;
  for (const row of wanted) {
    if (!drawnRows.has(row)) previous.after(drawnRows.set(row, makeRow(row, names)).get(row));
    previous = drawnRows.get(row);
  }
  above.style.height = `${first * ROW_HEIGHT}px`;
  below.style.height = `${Math.max(listing.rows.length - first - wanted.length, 0) * ROW_HEIGHT}px`;
}

function sortBy(name) {
  changeView({ sort: state.sort === name ? `-${name}` : name });
  document.querySelector("th[aria-sort] button").focus({ preventScroll: true });
}

function filterSummary(count) {
  const others = count || sourceRows.length === data.count ? "" : " on this page, which does not list every source";
  return state.filter.trim() ? `${counted(count)} of ${counted(sourceRows.length)}${others}` : "";
}

/** Filter and sort the table, and the cards with it. Masked values go last either way. */
function refreshListing() {
  const name = state.sort.replace(/^-/, "");
  Object.assign(listing, { sortBy: columns.has(name) ? name : "id", direction: name === state.sort ? 1 : -1, rows: [] });
  try {
    listing.rows = filteredRows(state.filter);
    byId("shown").textContent = filterSummary(listing.rows.length);
  } catch (error) {
    byId("shown").textContent = error.message;
  }
  const { values } = columns.get(listing.sortBy);
  listing.rows.sort((a, b) =>
    (values[a] === null) - (values[b] === null) ||
    listing.direction * ((values[a] > values[b]) - (values[a] < values[b])));
  for (const made of drawnRows.values()) made.remove();
  drawnRows.clear();
  byId("scroller").scrollTop = 0;
  drawHead();
  drawRows();
  showCards(listing.rows);
}

function startTable() {
  byId("scroller").onscroll = () => drawRows();
  onView(["filter", "sort", "all-columns"], refreshListing);
  refreshListing();
}
