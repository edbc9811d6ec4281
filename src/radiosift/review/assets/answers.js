// Saving, undo and redo. Nothing is shown as saved, or as not saved, unless that is known.

import { tell } from "./page.js";
import { ask, known, NoAnswer } from "./server.js";

const MOST_RECENT = 8;
/** Each change has a `row`, and the fields that it set: their values `from` before, and `to` after. */
const [done, undone] = [[], []];
/** The change that was just refused, and what the page then showed instead. */
let refused = null;
/** The rows whose last change was sent, and got no answer. */
const unconfirmed = new Set();

const saidOf = (row, fields) => Object.fromEntries(Object.keys(fields).map((name) => [name, known.get(row).said[name]]));
export const recentRows = () => [...new Set(done.map((change) => change.row).reverse())].slice(0, MOST_RECENT);
export const forgetRefusal = () => (refused = null);

export class Conflict extends Error {
  constructor(row) {
    super(`Not saved: ${known.get(row).title} was changed in another tab, as shown. Press again to replace that.`);
    this.row = row;
  }
}

async function save({ row, from, to }) {
  const { title } = known.get(row);
  const fail = (error) => {
    throw new Error(`${unconfirmed.has(row) ? `Not confirmed: ${title} may or may not be saved.` : "Not saved:"} ${error.message}`);
  };
  tell(`Saving ${title}…`);
  // If the server is gone already, nothing is sent, and so it is certain that nothing was saved.
  await ask("pulse").catch(fail);
  const { conflict } = await ask("verdict", { row, new: to, old: from }).catch((error) => {
    if (error instanceof NoAnswer) unconfirmed.add(row);
    fail(error);
  });
  unconfirmed.delete(row);
  if (conflict) throw new Conflict(row);
}

export async function answer(row, fields, wording) {
  const change = { row, from: saidOf(row, fields), to: fields };
  await save(change);
  done.push(change);
  undone.length = 0;
  tell(`Saved ${known.get(row).title}: ${wording}`, "good");
}

/** Reverse the last change of one list, and put that on the other. Gives its row, or null if there is none. */
async function reverse(list, other, verb) {
  const last = list.at(-1);
  if (!last) {
    tell(`Nothing to ${verb[0]} in this tab`);
    return null;
  }
  // A change that is refused stays, so that the next press is still about the same source.
  const change = { row: last.row, from: refused?.change === last ? refused.shown : last.to, to: last.from };
  refused = null;
  await save(change).catch((error) => {
    if (error instanceof Conflict) refused = { change: last, shown: saidOf(last.row, last.to) };
    throw error;
  });
  list.pop();
  other.push(change);
  tell(`${verb[1]} ${known.get(last.row).title}`, "good");
  return last.row;
}

export const undo = () => reverse(done, undone, ["undo", "Undid"]);
export const redo = () => reverse(undone, done, ["redo", "Redid"]);
