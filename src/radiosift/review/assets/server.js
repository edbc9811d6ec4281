// Requests, and what the server last said of each source.

const SEARCHED_AGAIN = 410;
const CONFLICT = 409;
let search = "";

export const known = new Map();
export const counts = {};
export const addressOf = (path) => `${path}?search=${search}`;

/** The server may or may not have done what was asked. */
export class NoAnswer extends Error {}

// A conflict is an answer too: it says what the verdict has become.
export async function ask(path, sent) {
  let response, text;
  try {
    response = await fetch(addressOf(path), sent ? { method: "POST", body: JSON.stringify(sent) } : {});
    text = await response.text();
  } catch {
    throw new NoAnswer("radiosift review is not running. Start it, and open its new address.");
  }
  if (response.status === SEARCHED_AGAIN) location.reload();
  if (!response.ok && response.status !== CONFLICT) throw new Error(text);
  const answer = JSON.parse(text);
  search = answer.search ?? search;
  for (const source of answer.sources ?? []) known.set(source.row, source);
  Object.assign(counts, answer.counts);
  return { ...answer, rows: answer.sources?.map((source) => source.row), conflict: response.status === CONFLICT };
}
