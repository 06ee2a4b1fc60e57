// How far a panel agreed, who is missing from its answer, and what the round took.

import { h } from "../../lib/dom.js";
import { letter, spent } from "./words.js";

/** @param {string} term @param {import("../../lib/dom.js").Child[]} lines */
const fact = (term, lines) => lines.length > 0 && [h("dt", null, term), h("dd", null, lines.map((line) => h("div", null, line)))];

/** @param {Api.round.View} round */
export function agreement(round) {
  const { comparison, choices = [], panel } = round;
  const votes = choices.map((choice, i) => {
    const voters = round.turns.filter((turn) => turn.choice === letter(i)).map((turn) => turn.speaker);
    return [h("meter", { value: voters.length, max: round.agreement?.of ?? 1, "aria-label": `Votes for ${letter(i)}` }),
      ` ${letter(i)}. ${choice} `, h("small", null, voters.join(", "))];
  });
  return h("dl", { "aria-label": "Agreement and cost" },
    fact("Votes", votes),
    comparison && [
      fact("Agreed", comparison.agreed),
      fact("Split", comparison.contradictions.length ? comparison.contradictions : ["The chair found no contradiction."]),
      fact("Gaps", comparison.gaps)],
    fact("Missing", panel.filter((seat) => seat.reason && seat.outcome !== "spare").map((seat) => `${seat.name}: ${seat.outcome}${seat.turns ? ", after its answer" : ""}`)),
    fact("Took", [spent(round.spent), round.chair_spent.calls > 0 && h("small", null, `of which the chair: ${spent(round.chair_spent)}`)]));
}
