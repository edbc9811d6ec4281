// The embedded data, and how to show its numbers.

const data = JSON.parse(document.getElementById("data").textContent);
const byName = (some) => new Map(some.map((column) => [column.name, column]));
const [columns, rejectedColumns] = [byName(data.columns), byName(data.rejected.columns)];
const sourceRows = data.cards.map((_, row) => row);
const valueAt = (name, row, table = columns) => table.get(name)?.values[row] ?? null;
const decoded = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0)).buffer;

// `classify` and `review` add columns to a report, with their values by id.
for (const block of document.querySelectorAll("script.added")) {
  const added = JSON.parse(block.textContent);
  Object.entries(added.columns).forEach(([name, about], place) => {
    const values = sourceRows.map((row) => added.rows[valueAt("id", row)]?.[place] ?? null);
    if (!columns.has(name)) columns.set(name, { name, about, unit: "", values });
  });
}

/** Undo `pack` of encoding.py: a flat array, with NaN for missing values. */
function unpack({ bytes, low, high }) {
  return Float64Array.from(atob(bytes), (character) => {
    const code = character.charCodeAt(0);
    return code ? low + ((code - 1) * (high - low)) / 254 : NaN;
  });
}

const bitmap = (packed, ramp, shade) => painted(packed.shape, unpack(packed), ramp, shade);

const DECIMALS = {
  ra: 5, dec: 5, l: 5, b: 5, x: 1, y: 1, z: 1, probability: 3, snr: 1, redshift: 5,
  frequency: 0, pa: 0, spectral_index: 2, pa_kin: 0, inclination: 0,
  velocity: data.velocityDecimals, w20: data.velocityDecimals, w50: data.velocityDecimals,
};

function flagNames(bits) {
  return Object.entries(data.flags)
    .filter(([bit]) => bits & bit)
    .map(([, name]) => name.toLowerCase().replaceAll("_", " "))
    .join(", ");
}

function formatted(name, row, table = columns) {
  const value = valueAt(name, row, table);
  if (value === null) return "–";
  if (name === "flags") return flagNames(value);
  if (typeof value !== "number") return String(value);
  if (name === "id") return String(value);
  if (name in DECIMALS) return value.toFixed(DECIMALS[name]);
  const size = Math.abs(value);
  if (size >= 1e6 || (size && size < 1e-3)) return value.toExponential(2).replace("e+", "e");
  return Number.isInteger(value) || size >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

/** A value to the precision of its error, with its unit; the spaces do not break. */
function withError(name, row, table = columns) {
  const [value, error] = [valueAt(name, row, table), valueAt(`${name}_err`, row, table)];
  if (value === null) return "–";
  let text = formatted(name, row, table);
  if (error > 0) {
    const power = Math.abs(value) >= 1e6 ? Math.floor(Math.log10(Math.abs(value))) : 0;
    const decimals = Math.min(Math.max(-Math.floor(Math.log10(error / 10 ** power / 3)), 0), 12);
    text = [value, error].map((each) => (each / 10 ** power).toFixed(decimals)).join(" ± ");
    if (power) text = `(${text})e${power}`;
  }
  return `${text} ${table.get(name).unit}`.trim().replaceAll(" ", "\u00a0");
}
