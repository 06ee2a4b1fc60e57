// Finds messages, questions, answers and findings. The words are in the address, so Back returns to the results.

import { get } from "../lib/api.js";
import { form, nameField, pick } from "../lib/controls.js";
import { fill, h } from "../lib/dom.js";
import { action, badge, empty, when } from "../lib/ui.js";
import { address } from "./rounds/words.js";

/** @param {Api.search.Result} r */
function result(r) {
  const href = r.query ? address(r.query) : `#/rooms/${encodeURIComponent(r.room_id ?? "")}${r.seq ? `/at/${r.seq}` : ""}`;
  return pick(href, false, r.text, [r.room && `${r.from} in ${r.room} · `, when(r.at)], badge(r.kind));
}

/**
 * @param {HTMLElement} root
 * @param {string[]} args the words
 * @param {AbortSignal} signal
 */
export function mount(root, [text = ""], signal) {
  const words = nameField("Words to find", "Words in a message, question, answer or finding");
  words.type = "search";
  words.value = text;
  const found = h("div", { class: "stack", "aria-live": "polite" });
  const find = action("Search", async () => {
    history.replaceState(null, "", `#/search/${encodeURIComponent(words.value.trim())}`);
    const { results, more } = await get("/v1/search", { text: words.value });
    if (signal.aborted) return;
    fill(found, results.length ? h("nav", { class: "picks", "aria-label": "Results" }, results.map(result))
      : h("div", { class: "card" }, empty("Nothing holds all those words", "Try fewer, or part of one.")),
    more && h("p", { class: "faint" }, "There are older ones. Add a word to narrow the search."));
  }, "primary");
  fill(root, h("div", { class: "stack search" }, h("h1", null, "Search"), form(words, find), found));
  words.focus();
  if (text) find.click();
}
