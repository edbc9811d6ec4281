// What was not listed, and why: a count for each reason, and a card for each rejection.

const rejectedValue = (name, number) => valueAt(name, number, rejectedColumns);

function makeRejectedCard(mark) {
  const card = blankCard(mark, "rejected-card");
  const reason = data.rejected.reasons.find((each) => each.name === rejectedValue("reason", mark.rejected));
  card.querySelector(".chance").textContent = `S/N ${formatted("snr", mark.rejected, rejectedColumns)}`;
  const place = ["x", "y", "z"].filter((name) => rejectedColumns.has(name));
  const where = place.map((name) => `${name}\u00a0${formatted(name, mark.rejected, rejectedColumns)}`).join(" · ");
  card.querySelector(".facts").append(reason.about, element("div", { className: "quiet" }, where));
  return card;
}

function showRejected() {
  for (const button of byId("reasons").children) button.ariaPressed = button.value === state.reason;
  const shown = marks.filter((mark) => !isSource(mark) && ["", rejectedValue("reason", mark.rejected)].includes(state.reason));
  for (const card of byId("rejected-cards").children) painter.unobserve(card);
  byId("rejected-cards").replaceChildren(...shown.map(galleryCard));
}

function startRejected() {
  const { reasons, cards, wanted, canRescue } = data.rejected;
  byId("reasons").append(...reasons.map(({ name, about, count, snr }) =>
    element(
      "button",
      { value: name, title: about, onclick: () => changeView({ reason: state.reason === name ? "" : name }) },
      `${counted(count)} ${name} `,
      element("span", { className: "quiet" }, `S/N up to ${snr}`),
    )));
  const part = wanted > cards.length ? `The brightest ${cards.length} of ${counted(wanted)} have cards. ` : "";
  byId("rejected-about").textContent = !reasons.length ? "Every candidate is listed."
    : !wanted ? "No physical test rejected anything, and nothing obvious was left out."
    : `${part}candidates.ecsv has them all.${canRescue ? " If one is real, accept it in “radiosift review”." : ""}`;
  onView(["reason"], showRejected);
  showRejected();
}
