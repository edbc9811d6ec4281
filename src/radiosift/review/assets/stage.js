// Load and draw one source.

import { showCube } from "./cube.js";
import { ask } from "./server.js";

const MOST_KEPT = 24;
const kept = new Map();

function decoded(src) {
  return new Promise((resolve, reject) => {
    const picture = element("img", { onload: () => resolve(picture), onerror: reject, src });
  });
}

async function load(row) {
  const exhibit = await ask(`source/${row}`);
  for (const name of ["moment", "channels"]) exhibit[name] &&= await decoded(exhibit[name]);
  for (const pair of exhibit.pictures ?? []) pair[1] = Object.assign(await decoded(pair[1]), { alt: pair[0] });
  return exhibit;
}

export function exhibitOf(row) {
  if (!kept.has(row)) {
    kept.set(row, load(row));
    kept.get(row).catch(() => kept.delete(row));
    if (kept.size > MOST_KEPT) kept.delete(kept.keys().next().value);
  }
  return kept.get(row);
}

export function drawSource(source, exhibit) {
  byId("title").textContent = source.title;
  byId("title").parentElement.title = `${source.title} ${source.name}`;
  byId("name").textContent = source.name;
  byId("expected").textContent = source.expected == null ? "" : `expected ${source.expected.toFixed(1)}`;
  const figures = (exhibit.pictures ?? []).map(([caption, picture]) =>
    element("figure", {}, picture, element("figcaption", {}, caption)),
  );
  byId("pictures").replaceChildren(...figures, exhibit.problem ?? "");
  byId("pictures").hidden = Boolean(exhibit.spectrum);
  const facts = [...exhibit.facts];
  if (source.unusual != null) facts.unshift(["More unusual than", `${Math.floor(1000 * source.unusual) / 10}%`]);
  byId("facts").replaceChildren(
    ...facts.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))),
  );
  showCube(exhibit.spectrum ? exhibit : null);
}
