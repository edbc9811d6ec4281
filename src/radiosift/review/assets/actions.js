// Keys and clicks are done one at a time, and never on something that was not in view.

import { tell } from "./page.js";

const PATIENCE_MS = 1500;
let [work, sources, failures, ignored] = [Promise.resolve(), 0, 0, 0];

/** Answers that are still waiting were meant for the source that this replaces. */
export const sourceChanged = () => sources++;

/** Do something after all that is waiting; but not if any of that fails, nor an answer if its source has gone. */
export function act(action, isAnswer = false) {
  const [source, failure] = [sources, failures];
  work = work.then(async () => {
    if (failure !== failures) return;
    if (isAnswer && source !== sources) return tellIgnored();
    const slow = "Waiting for radiosift review to answer…";
    const timer = setTimeout(() => byId("status").className !== "working" && tell(slow, "waiting"), PATIENCE_MS);
    ignored = 0;
    try {
      await action();
      if (byId("status").textContent === slow) tell("");
    } catch (error) {
      failures++;
      tell(error.message, "problem");
    }
    clearTimeout(timer);
  });
}

function tellIgnored() {
  const earlier = byId("status").textContent.replace(/\. Ignored \d+ .*/, "");
  ignored++;
  tell(`${earlier}. Ignored ${ignored} ${plural(ignored, "answer")} given before this source was shown.`, "waiting");
}
