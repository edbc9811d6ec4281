// Keys, buttons and menus.

import { act } from "./actions.js";
import { answer, Conflict, forgetRefusal, redo, undo } from "./answers.js";
import { stepChannel } from "./cube.js";
import { tell } from "./page.js";
import { ask, counts, NoAnswer } from "./server.js";
import { current, drawAnswers, goBack, jumpTo, moveOn, onChoice, reorder, show } from "./tour.js";

const BLANK = { verdict: "", kind: "", score: 0 };
const MENUS = ["order", "among", "advance"];
const PULSE_MS = 2000;
const keys = new Map([["ArrowUp", () => stepChannel(1)], ["ArrowDown", () => stepChannel(-1)], ["/", () => byId("jump").focus()]]);

/** A refusal shows what it is about. It can be overruled only by the very next undo or redo. */
function run(action, isAnswer) {
  act(async () => {
    if (action !== undoLast && action !== redoLast) forgetRefusal();
    // The last problem may be about a source that is about to leave the view.
    if (byId("status").className === "problem" && byId("gone").hidden) tell("");
    try {
      await action();
    } catch (error) {
      if (error instanceof Conflict) await show(error.row, true);
      throw error;
    }
  }, isAnswer);
}

async function judge(fields, wording) {
  if (current === null) return;
  await answer(current, fields, wording);
  const after = byId("advance").value;
  try {
    if (fields !== BLANK && (after === "any" || after in fields)) await moveOn();
  } finally {
    drawAnswers();
  }
}

const showChanged = (row) => row !== null && show(row, true);
const undoLast = () => undo().then(showChanged);
const redoLast = () => redo().then(showChanged);

function showSimilar() {
  byId("order").value = "similar";
  return reorder();
}

async function exportAccepted() {
  if (!counts.accepted) throw new Error("No source is accepted yet.");
  tell("Exporting…", "working");
  const { folder, count, notes } = await ask("export", {});
  tell(`Exported ${counted(count)} ${plural(count, "source")}`, "good");
  byId("exported").textContent = [`${counted(count)} accepted ${plural(count, "source")}: ${folder}.`, ...notes].join(" ");
}

function offer(group, key, label, action, { answer, isAnswer = answer !== undefined } = {}) {
  const hint = { ArrowLeft: "←", ArrowRight: "→", [label]: "" }[key] ?? key;
  const press = () => run(action, isAnswer);
  const onclick = (event) => {
    // A button that kept the focus would be pressed again by the space bar.
    if (event.detail) button.blur();
    // The second half of a double click would be about the next source.
    if (event.detail < 2 || group === "moves") press();
  };
  const button = element("button", { onclick, answer }, hint && element("kbd", {}, hint), label);
  keys.set(key, press);
  return byId(group).appendChild(button);
}

function offerAnswer(field, key, label, value) {
  const wording = field === "score" ? `score ${value}` : value;
  offer(field, key, label, () => judge({ [field]: value }, wording), { answer: value });
}

function offerAll(classes) {
  offerAnswer("verdict", "a", "Accept", "accept");
  offerAnswer("verdict", "r", "Reject", "reject");
  for (const score of [1, 2, 3, 4, 5]) offerAnswer("score", `${score}`, `${score}`, score);
  for (const [key, kind] of Object.entries(classes)) offerAnswer("kind", key, kind, kind);
  offer("moves", "ArrowLeft", "Back", goBack);
  offer("moves", "u", "Undo", undoLast);
  offer("moves", "y", "Redo", redoLast);
  offer("moves", "x", "Clear", () => judge(BLANK, "cleared"), { isAnswer: true });
  offer("moves", "s", "Similar", showSimilar, { isAnswer: true });
  offer("moves", "ArrowRight", "Skip", moveOn).id = "onward";
}

/** The server reloads a page whose folder has been searched again. A hidden tab need not know yet. */
async function watchFolder() {
  const isGone = document.hidden ? false : await ask("pulse").then(() => false, (error) => error instanceof NoAnswer);
  byId("gone").hidden = !isGone;
  setTimeout(watchFolder, PULSE_MS);
}

async function start() {
  const { name, search, classes, notes, rated, candidates, settings, command } = await ask("about");
  document.title = `${name} - radiosift review`;
  Object.assign(byId("folder"), { textContent: name, title: name });
  const isNew = (sessionStorage[location.pathname] ?? search) !== search;
  sessionStorage[location.pathname] = search;
  if (isNew) notes.unshift("The folder has been searched again, or its catalogue edited. These are its sources now.");
  byId("notes").append(...notes.map((note) => element("p", {}, note)));
  if (!rated) document.querySelector("option[value=doubtful]").remove();
  if (!candidates) document.querySelector("option[value=candidates]").remove();
  byId("ending").hidden = !command;
  byId("export").title = command;
  for (const id of MENUS) {
    if (byId(id).querySelector(`[value=${settings[id]}]`)) byId(id).value = settings[id];
  }
  offerAll(classes);
  setTimeout(watchFolder, PULSE_MS);
  await moveOn();
  if (!counts.sources && byId("among").value !== "candidates") {
    byId("among").value = "candidates";
    await reorder(true);
  }
}

// A menu that is worked by keys keeps the focus until Enter or Escape, so that no letter of those judges.
let isTyping = false;
for (const type of ["pointerdown", "focusout"]) addEventListener(type, () => (isTyping = false));
addEventListener("change", ({ target }) => isTyping || target.blur());
addEventListener("keydown", (event) => {
  isTyping = event.target.matches("select, #jump");
  if (isTyping) {
    if (event.key === "Escape" || (event.key === "Enter" && event.target.matches("select"))) {
      event.preventDefault();
      event.target.blur();
    }
    return;
  }
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const withControl = { z: event.shiftKey ? "y" : "u", y: "y" }[key];
  const action = keys.get(event.ctrlKey || event.metaKey || event.altKey ? withControl : key);
  // A key that is held down must not judge sources unseen.
  if (event.repeat && event.target.matches("button") && key === "Enter") event.preventDefault();
  if (!action || (event.target.matches("input") && key.startsWith("Arrow"))) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) action();
});

for (const id of MENUS) {
  byId(id).onchange = ({ target: { value } }) => run(async () => {
    await ask("settings", { [id]: value });
    if (id !== "advance") await reorder(id === "among");
  });
}
byId("jump").onkeydown = ({ key, target }) => {
  const text = target.value.trim();
  if (key !== "Enter" || !text) return;
  target.value = "";
  target.blur();
  run(() => jumpTo(text));
};
byId("export").onclick = (event) => {
  event.target.blur();
  if (event.detail < 2) run(exportAccepted);
};
onChoice((row) => run(() => show(row)));
run(start);
