// What the page says of the run.

function areaText({ x, y, channels, bits }) {
  const ranges = [["x", [x], columnCount], ["y", [y], rowCount], ["channels", channels, channelCount]]
    .filter(([, [[first, last]], count]) => first > 0 || last < count - 1)
    .map(([name, runs]) => `${name} ${runs.map((run) => run.join(" to ")).join(" and ")}`);
  return `Only a region was searched: ${[...(bits ? ["shapes"] : []), ...ranges].join(", ") || "all of the input"}.`;
}

function startHeading() {
  const { mode, count, repairs } = data;
  const holds = { [mode]: true, sources: count, empty: !count, sound: !repairs.length, area: data.area, baselines: data.baselines };
  for (const part of [document, byId("card").content, byId("rejected-card").content]) {
    for (const each of part.querySelectorAll("[data-if]")) if (!holds[each.dataset.if]) each.remove();
  }
  document.body.className = mode;
  byId("catalogue").hidden = !count;

  const candidates = data.chances[0].length;
  const size = `${columnCount} × ${rowCount} pixels, ${channelCount} ${plural(channelCount, "channel")}`;
  const texts = {
    versions: `radiosift ${data.version}${data.model ? ` · model ${data.model}` : ""}`,
    input: data.input,
    layout: `${size} · ${data.beamText ? `beam ${data.beamText}` : "no beam"}${data.stokes ? ` · Stokes ${data.stokes}` : ""}`,
    area: data.area && areaText(data.area),
    count: counted(count),
    "count-label": plural(count, "source"),
    false: data.expectedFalse.toFixed(1),
    candidates: `${data.sampled ? "a sample of " : ""}${counted(candidates)} ${plural(candidates, "candidate")}`,
    record: data.record,
  };
  for (const [id, text] of Object.entries(texts)) byId(id)?.append(text);
  byId("repairs").append(...repairs.map((repair) => element("li", {}, repair)));
  document.querySelector("header").after(...data.notes.map((note) => element("p", { className: "note" }, note)));
}
