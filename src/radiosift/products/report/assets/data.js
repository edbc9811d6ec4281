// The embedded data, and how to show its numbers.

const data = JSON.parse(document.getElementById("data").textContent);
const columns = new Map(data.columns.map((column) => [column.name, column]));
const byId = (id) => document.getElementById(id);
const sourceRows = data.cards.map((_, row) => row);
const valueAt = (name, row) => columns.get(name)?.values[row] ?? null;

/** Text only ever enters the page through here or textContent, never as markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Undo packing.py: a flat array, with NaN for missing values. */
function unpack({ bytes, low, high }) {
  return Float64Array.from(atob(bytes), (character) => {
    const code = character.charCodeAt(0);
    return code ? low + ((code - 1) * (high - low)) / 254 : NaN;
  });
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

const DECIMALS = {
  ra: 5, dec: 5, l: 5, b: 5, x: 1, y: 1, z: 1, probability: 3, snr: 1, redshift: 5,
  frequency: 0, velocity: 0, w20: 0, w50: 0, pa: 0, spectral_index: 2, pa_kin: 0, inclination: 0,
};

function flagNames(bits) {
  return Object.entries(data.flags)
    .filter(([bit]) => bits & bit)
    .map(([, name]) => name.toLowerCase().replaceAll("_", " "))
    .join(", ");
}

function formatted(name, row) {
  const value = valueAt(name, row);
  if (value === null) return "–";
  if (name === "flags") return flagNames(value);
  if (typeof value !== "number") return String(value);
  if (name in DECIMALS) return value.toFixed(DECIMALS[name]);
  const size = Math.abs(value);
  if (size >= 1e6 || (size && size < 1e-3)) return value.toExponential(2).replace("e+", "e");
  return Number.isInteger(value) || size >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

/** A value to the precision of its error, with its unit; the spaces do not break. */
function withError(name, row) {
  const [value, error] = [valueAt(name, row), valueAt(`${name}_err`, row)];
  if (value === null) return "–";
  let text = formatted(name, row);
  if (error > 0) {
    const power = Math.abs(value) >= 1e6 ? Math.floor(Math.log10(Math.abs(value))) : 0;
    const decimals = Math.min(Math.max(-Math.floor(Math.log10(error / 10 ** power / 3)), 0), 12);
    text = [value, error].map((each) => (each / 10 ** power).toFixed(decimals)).join(" ± ");
    if (power) text = `(${text})e${power}`;
  }
  return `${text} ${columns.get(name).unit}`.trim().replaceAll(" ", "\u00a0");
}
