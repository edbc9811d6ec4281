// The view is kept in the address, so that a reload, Back or a bookmark gives it again.

const [channelCount, rowCount, columnCount] = data.shape;
const camera = { x: (columnCount - 1) / 2, y: (rowCount - 1) / 2, zoom: 1 };
const WHOLE_FIELD = { ...camera };
const PLAIN_VIEW = {
  filter: "", sort: "id", card: "", reason: "", projection: "0,1", "all-columns": false, outlines: true, masked: false,
};
const state = { ...PLAIN_VIEW };

/** What each part of the page draws again, by the keys of `state` that it shows. */
const listeners = [];
const onView = (keys, listener) => listeners.push([keys, listener]);

function applyView(changes) {
  const changed = Object.keys(changes).filter((key) => changes[key] !== state[key]);
  Object.assign(state, changes);
  for (const [key, value] of Object.entries(state)) {
    const [control, property] = [byId(key), typeof value === "boolean" ? "checked" : "value"];
    if (control?.matches("input, select") && control[property] !== value) control[property] = value;
  }
  for (const [keys, listener] of listeners) if (keys.some((key) => changed.includes(key))) listener();
}

function writeAddress(method = "replaceState") {
  const query = new URLSearchParams(Object.entries(state).filter(([key, value]) => value !== PLAIN_VIEW[key]));
  if (camera.zoom > 1) for (const [key, value] of Object.entries(camera)) query.set(key, +value.toFixed(2));
  history[method](null, "", location.href.split("#")[0] + (query.toString() && `#${query}`));
}

/** Opening a card is a step that Back undoes. Other changes replace the address. */
function changeView(changes) {
  const isStep = changes.card && changes.card !== state.card;
  applyView(changes);
  writeAddress(isStep ? "pushState" : "replaceState");
}

function readAddress() {
  const query = new URLSearchParams(location.hash.slice(1));
  for (const [key, plain] of Object.entries(WHOLE_FIELD)) {
    const given = parseFloat(query.get(key));
    camera[key] = Number.isFinite(given) ? given : plain;
  }
  const given = Object.entries(PLAIN_VIEW).map(([key, plain]) =>
    [key, !query.has(key) ? plain : typeof plain === "boolean" ? query.get(key) === "true" : query.get(key)]);
  moveCamera(0, 0);
  applyView(Object.fromEntries(given));
}

function startAddress() {
  for (const [key, plain] of Object.entries(PLAIN_VIEW)) {
    const control = byId(key);
    if (!control?.matches("input, select")) continue;
    control.oninput = control.onchange = () => changeView({ [key]: typeof plain === "boolean" ? control.checked : control.value });
  }
  addEventListener("hashchange", readAddress);
  readAddress();
}
