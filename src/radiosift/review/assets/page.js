// Building blocks of the page. Text from files is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function tell(text, isProblem = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("problem", isProblem);
}

// A conflict is an answer too: it says what the verdict has become.
export async function ask(path, sent) {
  const options = sent ? { method: "POST", body: JSON.stringify(sent) } : {};
  const response = await fetch(path, options).catch(() => {
    throw new Error("radiosift review is not running. Start it, and open its new address.");
  });
  if (!response.ok && response.status !== 409) throw new Error(await response.text());
  return { ...(await response.json()), conflict: response.status === 409 };
}

export function drawStrip(id, sources, choose) {
  const strip = byId(id);
  const drawn = new Map([...strip.children].map((button) => [button.row, button.firstChild]));
  strip.replaceChildren(
    ...sources.map(({ row, title, said }) => {
      const picture = drawn.get(row) ?? element("img", { src: `thumbnail/${row}`, alt: title });
      const button = element("button", { row, title, onclick: () => choose(row) }, picture);
      const mark = [{ accept: "✓", reject: "✕" }[said.verdict], said.score, said.kind].filter(Boolean);
      if (mark.length) button.append(element("span", { className: said.verdict }, mark.join(" ")));
      return button;
    }),
  );
}
