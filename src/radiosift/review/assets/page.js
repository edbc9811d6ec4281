// The status line and the strips of thumbnails. Text from files is only ever set as text.

import { addressOf } from "./server.js";

/** Only what the server has confirmed has the `kind` "good". */
export function tell(text, kind = "") {
  Object.assign(byId("status"), { textContent: text, title: text, className: kind });
}

export function drawStrip(id, sources, choose) {
  const strip = byId(id);
  const drawn = new Map([...strip.children].map((button) => [button.row, button.firstChild]));
  strip.replaceChildren(
    ...sources.map(({ row, title, said }) => {
      const picture = drawn.get(row) ?? element("img", { src: addressOf(`thumbnail/${row}`), alt: title });
      const button = element("button", { row, title, onclick: () => choose(row) }, picture);
      const mark = [{ accept: "✓", reject: "✕" }[said.verdict], said.score, said.kind].filter(Boolean);
      if (mark.length) button.append(element("span", { className: said.verdict }, mark.join(" ")));
      return button;
    }),
  );
}
