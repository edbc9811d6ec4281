// Building blocks of the report and of the review page.

const byId = (id) => document.getElementById(id);
const counted = (count) => count.toLocaleString("en");
const plural = (count, noun) => noun + (count === 1 ? "" : "s");

/** Text only ever enters a page through here or textContent, never as markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** The least and greatest of the values that are known. */
function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 1];
}

/** The factor and prefixed unit that show values of this size with few zeros. */
function prefixed(size, unit) {
  if (!/^(Jy|K)/.test(unit) || !(size > 0) || size >= 0.5) return [1, unit];
  return size >= 5e-4 ? [1e3, `m${unit}`] : [1e6, `µ${unit}`];
}
