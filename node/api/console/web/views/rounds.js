// Rounds: #/rounds asks, #/rounds/ID shows one, #/rounds/ID/continue follows it up,
// #/rounds/verify checks a bundle, #/rounds/patches lists those, and #/rounds/scores shows how agents have done.

import { get, live } from "../lib/api.js";
import { fill, h, keyed } from "../lib/dom.js";
import { reading } from "../lib/read.js";
import { when } from "../lib/ui.js";
import { askForm } from "./rounds/ask.js";
import { patchesPage } from "./rounds/patches.js";
import { roundPage } from "./rounds/round.js";
import { scoresPage } from "./rounds/scores.js";
import { verifyPage } from "./rounds/verify.js";
import { address, stateBadge } from "./rounds/words.js";

const pageSize = 30;
const pages = new Map([["verify", verifyPage], ["scores", scoresPage], ["patches", patchesPage]]);

/**
 * @param {HTMLElement} root
 * @param {string[]} args
 * @param {AbortSignal} signal
 */
export function mount(root, [id, followUp], signal) {
  const asking = !id || Boolean(followUp);
  const pane = asking ? askForm(id, signal) : pages.get(id)?.(signal) ?? roundPage(id, signal);
  if (id) reading(signal, (notices) => notices.find(({ query }) => query?.replace("query:", "").startsWith(id))?.place);
  fill(root, h("div", { class: "split rounds" }, pane, sidebar(id, signal)));
}

/**
 * @param {string | undefined} id
 * @param {AbortSignal} signal
 */
function sidebar(id, signal) {
  let shown = pageSize;
  const list = h("nav", { class: "round-list", "aria-label": "Rounds" });
  const none = h("p", { class: "faint", hidden: true }, "No rounds yet. Ask a question, and it is listed here.");
  const older = h("button", { class: "quiet", hidden: true, onclick: () => ((shown += pageSize), refresh()) }, "Show older rounds");
  const refresh = live(signal, ["round"], async () => {
    const { rounds } = await get("/v1/corpus/rounds");
    none.hidden = rounds.length > 0;
    older.hidden = rounds.length <= shown;
    keyed(list, rounds.slice(-shown).reverse(), (round) => round.query, (round, old) =>
      fill(old ?? h("a", { href: address(round.query), "aria-current": address(round.query) === `#/rounds/${id}` && "page" }),
        h("span", { class: "asked" }, round.question.slice(0, 200)),
        h("span", { class: "row" }, stateBadge(round.state), when(round.created))));
  });
  return h("aside", { class: "stack" },
    h("div", { class: "row" },
      h("a", { class: "button grow", href: "#/rounds" }, "New question"),
      h("a", { class: "button grow", href: "#/rounds/verify" }, "Verify"),
      h("a", { class: "button grow", href: "#/rounds/patches" }, "Patches"),
      h("a", { class: "button grow", href: "#/rounds/scores" }, "Scores")),
    list, none, older);
}
