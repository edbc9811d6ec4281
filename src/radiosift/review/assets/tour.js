// Which source is in view: the order, going back and forward, and jumps.

import { sourceChanged } from "./actions.js";
import { recentRows } from "./answers.js";
import { drawStrip } from "./page.js";
import { ask, counts, known } from "./server.js";
import { drawSource, exhibitOf } from "./stage.js";

const MOST_SKIPPED = 5000;
const tab = (sessionStorage.tab ??= Math.random().toString(36));
const [behind, ahead] = [[], []];
let [like, skipped, upcoming, choose] = [null, [], [], null];

export let current = null;
export const onChoice = (listener) => (choose = listener);

export function drawAnswers() {
  const source = known.get(current);
  for (const field of ["verdict", "kind", "score"]) {
    for (const button of byId(field).children) button.ariaPressed = button.answer === source?.said[field];
  }
  for (const [name, count] of Object.entries(counts)) byId(name).textContent = counted(count);
  byId("history").textContent = source?.history ?? "";
  byId("onward").lastChild.textContent = ahead.length ? "Forward" : "Skip";
  const isLike = byId("order").value === "similar" && like !== null && byId("among").value !== "candidates";
  byId("reference").hidden = !isLike;
  byId("like-title").textContent = isLike ? `Like ${known.get(like).title}` : "";
  const strips = { recent: recentRows(), upcoming: upcoming.filter((row) => row !== current), like: isLike ? [like] : [] };
  for (const [id, rows] of Object.entries(strips)) drawStrip(id, rows.map((row) => known.get(row)), choose);
}

/** Say only as much as the counts show. */
function ending() {
  const [order, among, { undecided }] = [byId("order").value, byId("among").value, counts];
  const cure = "Choose others under “Among”.";
  if (order === "judged") return ["None of these is judged yet", "Choose another order under “Show next”."];
  if (!["new", "undecided"].includes(among) || !counts.sources) return ["There are no more of these", cure];
  if (!undecided) return ["Every source is judged", counts.accepted && !byId("ending").hidden ? "Export the accepted ones, or look again under “Among”." : cure];
  const title = `${counted(undecided)} ${undecided === 1 ? "source has" : "sources have"} no verdict yet`;
  return [title, "A score or a class does not accept a source. To go through them, choose “those with no verdict” under “Among”."];
}

/** Its standing must be fresh, since another tab may have changed it. */
async function display(row, step) {
  if (row === null) {
    const [title, problem] = ending();
    drawSource({ title, name: "" }, { facts: [], problem });
  } else {
    drawSource(known.get(row), await exhibitOf(row));
  }
  step();
  current = row;
  sourceChanged();
  drawAnswers();
}

const refresh = (row) => ask("standing", { rows: [row, ...recentRows()].filter((each) => each !== null) });

function leaveFor(row) {
  if (row === current) return;
  if (current !== null) behind.push(current);
  ahead.length = 0;
}

export async function show(row, isFresh = false) {
  if (!isFresh) await refresh(row);
  await display(row, () => leaveFor(row));
}

async function retrace(from, to) {
  if (!from.length) return;
  await refresh(from.at(-1));
  await display(from.at(-1), () => {
    from.pop();
    if (current !== null) to.push(current);
  });
}

async function showNext() {
  const [order, among] = [byId("order").value, byId("among").value];
  upcoming = (await ask("upcoming", { order, among, like: like ?? 0, skipped, tab })).rows;
  await show(upcoming[0] ?? null, true);
  upcoming.slice(1, 3).forEach(exhibitOf);
}

export const goBack = () => retrace(behind, ahead);

export function moveOn() {
  // A source that has an answer leaves the usual order by itself.
  const leaves = byId("among").value === "new" && byId("order").value !== "judged";
  if (current !== null && !(leaves && Object.values(known.get(current).said).some(Boolean))) {
    skipped = [...skipped.filter((row) => row !== current), current].slice(-MOST_SKIPPED);
  }
  return ahead.length ? retrace(ahead, behind) : showNext();
}

/** Start the order that the menus show. One by likeness is to the source in view, unless it is only `filtered` anew. */
export function reorder(filtered = false) {
  const isLike = byId("order").value === "similar";
  if (isLike && !filtered) {
    if (known.get(current)?.unusual === undefined) {
      if (like === null) byId("order").value = "teaching";
      throw new Error("Only a listed source can be compared with the others.");
    }
    like = current;
  }
  skipped = isLike ? [like] : [];
  return showNext();
}

export async function jumpTo(text) {
  const { rows } = await ask("find", { text });
  if (!rows.length) throw new Error(`No source has the id or name “${text}”.`);
  await show(rows[0]);
}
