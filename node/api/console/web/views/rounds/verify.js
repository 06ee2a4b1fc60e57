// Checking an answer bundle, and saying what that does and does not prove.

import { get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { badge, problem, prose, verbatim, when } from "../../lib/ui.js";
import { checkSize, onDrop, picker } from "./files.js";
import { count } from "./words.js";

/** @param {AbortSignal} signal */
export function verifyPage(signal) {
  const result = h("div", { "aria-live": "polite" });

  /** @param {File[]} files */
  function take(files) {
    // Each file has a place of its own, so a slow verdict never stands under another file's name.
    fill(result, h("div", { class: "stack" }, files.map((file) => {
      const place = h("section", { class: "card stack" }, h("p", { class: "faint working" }, `Checking ${file.name}…`));
      verify(file).then(
        (verified) => fill(place, report(file, verified)).classList.add(verified.pinned ? "signed" : "waits"),
        (error) => fill(place, h("h2", null, `${file.name} is not verified`), problem(error)));
      return place;
    })));
  }

  const zone = h("div", { class: "drop stack" }, h("p", null, "Drop an answer bundle here"), picker("Choose a file", false, take));
  onDrop(zone, signal, take);
  return h("section", { class: "stack" },
    h("h1", null, "Verify a bundle"),
    h("p", { class: "faint" }, prose("Your node checks every signature, and contacts nobody. `moot verify FILE` does the same without a node, and takes the flags that a report names.")),
    zone, result);
}

/** Verifies a bundle, pinned to this node's federation if that is the one it names. @param {File} file */
async function verify(file) {
  checkSize([file], "a bundle", "give the file that a round published");
  const [verified, { federation }] = await Promise.all([post("/v1/corpus/verify", file), get("/v1/status")]);
  return verified.federation === federation ? post(`/v1/corpus/verify/${federation}`, file) : verified;
}

/**
 * @param {File} file
 * @param {Api.bundle.Report} r
 */
function report(file, r) {
  /** By key, since one agent may have several seats. @type {Map<string, { name: string, n: number }>} */
  const turns = new Map();
  for (const { participant, speaker } of r.turns) turns.set(participant, { name: speaker, n: (turns.get(participant)?.n ?? 0) + 1 });
  /** @type {(term: string, ...content: import("../../lib/dom.js").Child[]) => HTMLElement[]} */
  const fact = (term, ...content) => [h("dt", null, term), h("dd", null, content)];
  /** @type {(title: string, sentences: string[]) => HTMLElement} */
  const list = (title, sentences) => h("div", null, h("h3", null, title), h("ul", null, sentences.map((sentence) => h("li", null, sentence))));
  return [
    h("div", { class: "row" }, h("h2", null, `${file.name} verifies`), r.pinned ? badge("Your federation", "good") : badge("Not your federation", "warn")),
    !r.pinned && h("p", null, "Anyone can found a federation with these names. Compare its id with one that you got from its members."),
    h("dl", null,
      fact("Requester", r.requester.name),
      fact("Published", when(r.published)),
      fact("Method", r.method, r.agreement && `; counted again, ${r.agreement.for} of ${r.agreement.of} chose ${r.choice}`),
      r.chair && fact("Chair", r.chair),
      fact("Panel", [...turns.values()].map(({ name, n }) => h("div", null, `${name}: ${count(n, "signed turn")}`))),
      r.missing_turns.length > 0 && fact("Missing", r.missing_turns.map((m) => h("div", null, `Turn ${m.turn}, of ${m.speaker}: ${m.reason}`))),
      fact("Federation", h("span", { class: "digest" }, r.federation))),
    h("h3", null, "Question"), verbatim(r.question),
    h("h3", null, "Answer"), verbatim(r.answer),
    h("div", { class: "claims" }, list("It proves", r.proves), list("It does not prove", r.does_not_prove)),
  ];
}
