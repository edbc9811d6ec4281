// Keys, the order of sources, and undo. Nothing is shown as saved until the server says so.

import { stepChannel } from "./cube.js";
import { ask, byId, drawStrip, element, tell } from "./page.js";
import { drawSource, exhibitOf } from "./stage.js";

const BLANK = { verdict: "", kind: "", score: 0 };
const MOST_RECENT = 8;
const MOST_SKIPPED = 5000;
const tab = (sessionStorage.tab ??= Math.random().toString(36));
const known = new Map();
const keys = new Map([["ArrowUp", () => stepChannel(1)], ["ArrowDown", () => stepChannel(-1)]]);
const [trail, changes] = [[], []];
let [current, like, skipped, upcoming, work] = [null, 0, [], [], Promise.resolve()];

// One at a time, and always on the source that was in view when the key was pressed.
function act(action) {
  const row = current;
  work = work.then(() => action(row)).catch((error) => tell(error.message, true));
}

function take({ sources, counts }) {
  for (const source of sources) known.set(source.row, source);
  for (const [name, count] of Object.entries(counts)) byId(name).textContent = count.toLocaleString("en");
  return sources.map((source) => source.row);
}

function drawAnswers() {
  const said = known.get(current)?.said ?? BLANK;
  for (const field of Object.keys(BLANK)) {
    for (const button of byId(field).children) button.ariaPressed = button.answer === said[field];
  }
  const recent = [...new Set(changes.map((change) => change.row).reverse())].slice(0, MOST_RECENT);
  const choose = (row) => act(() => show(row));
  drawStrip("recent", recent.map((row) => known.get(row)), choose);
  drawStrip("upcoming", upcoming.filter((row) => row !== current).map((row) => known.get(row)), choose);
}

async function show(row, remember = true) {
  if (row === null) {
    const none = byId("order").value === "judged" ? "Nothing is judged yet" : "Every source is judged";
    drawSource({ title: none, name: "" }, { facts: [], problem: "Choose another order under “Show next”." });
  } else {
    drawSource(known.get(row), await exhibitOf(row));
  }
  if (remember && current !== null && current !== row) trail.push(current);
  current = row;
  drawAnswers();
}

async function moveOn(from = null) {
  const order = byId("order").value;
  const source = known.get(from);
  if (source && (order === "judged" || !Object.values(source.said).some(Boolean))) {
    skipped = [...skipped.filter((row) => row !== from), from].slice(-MOST_SKIPPED);
  }
  upcoming = take(await ask("upcoming", { order, like, skipped, tab }));
  await show(upcoming[0] ?? null);
  upcoming.slice(1, 3).forEach(exhibitOf);
}

async function save(row, fields, old) {
  const answer = await ask("verdict", { row, new: fields, old }).catch((error) => {
    throw new Error(`Not saved: ${error.message}`);
  });
  take(answer);
  if (!answer.conflict) return;
  await show(row);
  throw new Error("Not saved: this was changed in another tab, as shown. Press again to replace it.");
}

async function judge(row, fields, wording) {
  if (row === null) return;
  const old = Object.fromEntries(Object.keys(fields).map((name) => [name, known.get(row).said[name]]));
  await save(row, fields, old);
  changes.push({ row, fields, old });
  tell(`Saved ${known.get(row).title}: ${wording}`);
  const after = byId("advance").value;
  if (row === current && fields !== BLANK && (after === "any" || after in fields)) await moveOn(row);
  else drawAnswers();
}

async function undo() {
  if (!changes.length) return tell("Nothing to undo in this tab");
  const { row, fields, old } = changes.at(-1);
  await save(row, old, fields).catch((error) => {
    if (Object.keys(fields).some((name) => known.get(row).said[name] !== fields[name])) changes.pop();
    throw error;
  });
  changes.pop();
  tell(`Undid ${known.get(row).title}`);
  await show(row);
}

function reorder(row, order) {
  byId("order").value = order;
  like = row ?? like;
  skipped = [];
  return moveOn(order === "similar" ? row : null);
}

function offer(group, key, label, action, answer) {
  const hint = { ArrowLeft: "←", ArrowRight: "→", [label]: "" }[key] ?? key;
  const onclick = () => act(action);
  keys.set(key, onclick);
  byId(group).append(element("button", { onclick, answer }, hint && element("kbd", {}, hint), label));
}

function offerAnswer(field, key, label, value) {
  const wording = field === "score" ? `score ${value}` : value;
  offer(field, key, label, (row) => judge(row, { [field]: value }, wording), value);
}

async function start() {
  const { name, classes, notes, rated } = await ask("about");
  document.title = `${name} - radiosift review`;
  byId("folder").textContent = name;
  byId("notes").append(...notes.map((note) => element("p", {}, note)));
  if (!rated) document.querySelector("option[value=doubtful]").remove();
  offerAnswer("verdict", "a", "Accept", "accept");
  offerAnswer("verdict", "r", "Reject", "reject");
  for (const score of [1, 2, 3, 4, 5]) offerAnswer("score", `${score}`, `${score}`, score);
  for (const [key, kind] of Object.entries(classes)) offerAnswer("kind", key, kind, kind);
  offer("moves", "ArrowLeft", "Back", () => trail.length && show(trail.pop(), false));
  offer("moves", "u", "Undo", undo);
  offer("moves", "x", "Clear", (row) => judge(row, BLANK, "cleared"));
  offer("moves", "s", "Similar", (row) => reorder(row, "similar"));
  offer("moves", "ArrowRight", "Skip", moveOn);
  await moveOn();
}

addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey || event.altKey;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const action = command ? key === "z" && keys.get("u") : keys.get(key);
  if (!action || (event.target.matches("select, input") && key.startsWith("Arrow"))) return;
  event.preventDefault();
  // A key that is held down must not judge sources unseen.
  if (!event.repeat || key.startsWith("Arrow")) action();
});
// A control that kept the focus would take the arrow keys.
addEventListener("change", (event) => event.target.blur());
byId("order").onchange = ({ target: { value } }) => act((row) => reorder(row, value));
act(start);
