// The filter: ids such as 3,12, comparisons such as snr>10, and words. A row must fit them all.

const COMPARISONS = {
  "<": (a, b) => a < b, "<=": (a, b) => a <= b, ">": (a, b) => a > b, ">=": (a, b) => a >= b,
  "=": (a, b) => a === b, "!=": (a, b) => a !== b,
};
const NAME_COLUMNS = ["name", "target"];
const WORD_COLUMNS = ["kind", "class", "judged_as", "verdict"];
const textAt = (name, row) => String((name === "flags" ? formatted(name, row) : valueAt(name, row)) ?? "").toLowerCase();
const isText = (name) => name === "flags" || columns.get(name).values.some((value) => typeof value === "string");

function comparison(given, sign, wanted) {
  const name = [...columns.keys()].find((each) => each.toLowerCase() === given);
  if (!name) throw new Error(`There is no column “${given}”.`);
  const compare = COMPARISONS[sign === "==" ? "=" : sign];
  if (name === "flags" && Number.isNaN(+wanted) && /^[!=]/.test(sign)) {
    return (row) => textAt(name, row).split(", ").includes(wanted.replaceAll("_", " ")) === (sign !== "!=");
  }
  if (name !== "flags" && isText(name)) return (row) => compare(textAt(name, row), wanted);
  if (wanted === "" || Number.isNaN(+wanted)) throw new Error(`Compare ${name} with a number, in the unit of its heading.`);
  return (row) => valueAt(name, row) !== null && compare(+valueAt(name, row), +wanted);
}

function termTest(term) {
  if (/^#?\d+(,\d*)*$/.test(term)) return (row) => term.match(/\d+/g).map(Number).includes(valueAt("id", row));
  const compared = term.match(/^([^<>=!]+)(<=|>=|==|!=|<|>|=)(.*)$/);
  if (compared) return comparison(...compared.slice(1));
  // A whole class is not taken for the start of another: FRI is not FRII.
  const isWhole = WORD_COLUMNS.some((name) => sourceRows.some((row) => textAt(name, row) === term));
  return (row) =>
    [...NAME_COLUMNS, "flags"].some((name) => textAt(name, row).includes(term.replaceAll("_", name === "flags" ? " " : "_"))) ||
    WORD_COLUMNS.some((name) => (isWhole ? textAt(name, row) === term : textAt(name, row).startsWith(term)));
}

/** The rows that fit a filter. One that cannot be understood throws an error that says why. */
function filteredRows(filter) {
  const text = filter.trim().toLowerCase();
  const tests = text.replace(/\s*([<>=!]+|,)\s*/g, "$1").split(/\s+/).filter(Boolean).map(termTest);
  // The digits of a name such as "NGC 3887" are not an id.
  const isName = (row) => /[a-z]/.test(text) && NAME_COLUMNS.some((name) => textAt(name, row).includes(text));
  return sourceRows.filter((row) => isName(row) || tests.every((test) => test(row)));
}
