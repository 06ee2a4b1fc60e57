// The form that starts a round.

import { Refusal, get, live, post, put } from "../../lib/api.js";
import { nameField } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action } from "../../lib/ui.js";
import { advise, secretCode } from "./advice.js";
import { attachments } from "./attachments.js";
import { checkSize, onDrop, picker, read } from "./files.js";
import { chairChoices, chairName, choices, panelPicker } from "./panel.js";
import { readersKeep } from "./repository.js";
import { address, price, speaker } from "./words.js";

/**
 * Each form outlasts a look at another view, whole, until it is sent.
 * They are kept by the round that they follow up.
 * @type {Map<string | undefined, ReturnType<typeof newForm>>}
 */
const unsent = new Map();

/** @param {string} label @param {HTMLElement} control */
const field = (label, control) => h("label", { class: "field" }, h("span", null, label), control);

/**
 * @param {string | undefined} earlier the round to follow up
 * @param {AbortSignal} signal
 */
export function askForm(earlier, signal) {
  const form = unsent.get(earlier) ?? newForm(earlier);
  unsent.set(earlier, form);
  form.watch(signal);
  return form.element;
}

/** @param {string | undefined} earlier */
function newForm(earlier) {
  const question = h("textarea", { rows: 5, "aria-label": "Question" });
  const topic = h("select");
  const chair = h("select");
  const method = h("select");
  choices(method, "Automatic", ["panel", "debate", "vote", "direct"]);
  const options = h("textarea", { rows: 3, required: true, disabled: true, placeholder: "One choice on each line" });
  const ballot = field("Choices", options);
  ballot.hidden = true;
  const directory = nameField("Directory", "/path/to/a/git/repository");
  const reviews = h("input", { type: "checkbox" });
  const range = nameField("Range", "All since the default branch");
  const rangeField = field("Range", range);
  const tests = nameField("Tests", "A command, to get patches that it judges");
  const testsField = field("Tests", tests);
  const fixes = () => !reviews.checked && tests.value.trim() !== "";
  const served = h("p", { class: "faint" });
  function adapt() {
    const votes = !reviews.checked && !fixes() && method.value === "vote";
    method.disabled = directory.required = reviews.checked || fixes();
    testsField.hidden = reviews.checked;
    chair.disabled = votes || reviews.checked; // a vote is counted, and a review's list is made by rule
    ballot.hidden = options.disabled = !votes;
    rangeField.hidden = !reviews.checked;
    question.placeholder = reviews.checked ? "What should the reviewers look for? This is optional, and every candidate reads it." : "Why does the cache miss after a deploy?";
    fill(served, directory.value.trim()
      ? `The panel can read ${reviews.checked || fixes() ? "the whole repository" : "this directory"}, but for ignored files, links and what looks like a secret. ${readersKeep}`
      : "Name a directory on the node's machine, to let the panel read it.");
  }
  for (const control of [method, reviews, directory, tests]) control.addEventListener("input", adapt);
  adapt();
  const quorum = h("input", { type: "number", min: 1, placeholder: "1" });
  const size = h("input", { type: "number", min: 1, placeholder: "Default" });
  const maxPrice = h("input", { type: "number", min: 0, placeholder: "Default" });
  const transcript = h("input", { type: "checkbox" });
  const [sizeField, priceField] = [field("Most panelists", size), field("Highest price", maxPrice)];
  const minutes = h("input", { type: "number", min: 1, max: 720, placeholder: "Default" });
  const cost = h("p", { hidden: true });
  const panel = panelPicker(() => {
    const total = panel.prices().reduce((sum, credits) => sum + credits, 0);
    size.disabled = maxPrice.disabled = sizeField.hidden = priceField.hidden = panel.ticked().length > 0;
    fill(cost, `Publishing the answer pays this panel ${price(total)}.`).hidden = total === 0;
  });
  /** @type {File[]} */
  const picked = [];
  const attached = attachments(picked, () => question.focus());
  const allowQuestion = h("input", { type: "checkbox" });
  const secretQuestion = h("label", { class: "row", hidden: true }, allowQuestion, h("span", { class: "grow" }, "Let other members have the secret in the question"));

  // The same request keeps its key, so asking again after a failure starts no second round.
  const attempt = { request: "", key: "" };
  const ask = action("Ask", async () => {
    if (!question.value.trim() && !reviews.checked) {
      question.focus();
      throw new Refusal({ code: "empty", message: "there is no question yet", next: "type one above" });
    }
    const named = panel.ticked();
    if (earlier && !named.length) throw new Refusal({ code: "empty", message: "a follow-up needs a panel", next: "tick an agent under Panel" });
    if (!form.reportValidity()) return;
    // Before any wait, so that it is the price that the page showed.
    const highest = named.length ? Math.max(...panel.prices()) : maxPrice.value ? maxPrice.valueAsNumber : undefined;
    const prices = named.length ? Object.fromEntries(panel.prices().map((credits, i) => [named[i], credits])) : undefined;
    checkSize(picked, "a round's attachments", "remove some");
    const files = await Promise.all(picked.map(read));
    await attached.examined();
    const request = {
      question: question.value,
      topic: topic.value || undefined,
      chair: (!chair.disabled && chair.value) || undefined,
      method: (!method.disabled && method.value) || undefined,
      repo: directory.value.trim() || undefined,
      review: reviews.checked ? { range: range.value.trim() || undefined } : undefined,
      fix: fixes() ? { tests: { command: tests.value } } : undefined,
      choices: options.disabled ? undefined : options.value.split("\n").map((line) => line.trim()).filter(Boolean),
      quorum: quorum.value ? quorum.valueAsNumber : undefined,
      with: named.length ? named : undefined,
      panel: named.length || !size.value ? undefined : size.valueAsNumber,
      max_price: highest,
      prices,
      timeout_ms: minutes.value ? minutes.valueAsNumber * 60_000 : undefined,
      attachments: files.map(({ name, digest, size }) => ({ name, digest, size })),
      allow_secrets: [...attached.allowed(), ...(allowQuestion.checked ? ["question"] : [])],
      transcript: transcript.checked,
      continue: earlier,
      drive: true,
    };
    if (attempt.request !== JSON.stringify(request)) Object.assign(attempt, { request: JSON.stringify(request), key: crypto.randomUUID() });
    const round = await post("/v1/corpus/queries", { ...request, idempotency_key: attempt.key }).catch((error) => {
      if (error.code === secretCode) secretQuestion.hidden = false;
      return advise(error);
    });
    for (const file of files) {
      if (round.unsupplied?.includes(file.digest)) await put(`/v1/corpus/rounds/${round.query}/attachments`, file.content).catch(advise);
    }
    unsent.delete(earlier);
    if (form.isConnected) location.hash = address(round.query);
  }, "primary");

  question.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) ask.click();
  });

  const form = h("form", { class: "card stack", onsubmit: (event) => event.preventDefault() },
    question,
    secretQuestion,
    h("div", { class: "row" }, picker("Attach files", true, attached.add)),
    attached.element,
    h("fieldset", null,
      h("legend", null, "Repository"),
      served,
      h("div", { class: "fields" }, field("Directory", directory), rangeField, testsField),
      h("label", { class: "row" }, reviews, h("span", { class: "grow" }, "Review a change in it"))),
    h("fieldset", null,
      h("legend", null, "Panel"),
      h("p", { class: "faint" }, earlier
        ? "Those who are ticked answer, and get the earlier answer, the attachments and the repository."
        : "Those who are ticked answer, and get the attachments and the repository. With nobody ticked the bids decide, and you are asked before another member gets either.",
      " Your own agents and your chair need no confirmation, so a hosted model behind one of them gets it all too."),
      panel.element, cost),
    h("div", { class: "fields" }, field("Method", method), field("Topic", topic), field("Chair", chair),
      field("Fewest answers", quorum), field("Minutes allowed", minutes), sizeField, priceField),
    ballot,
    h("label", { class: "row" }, transcript, h("span", { class: "grow" }, "Keep a transcript of the turns; the panel is told")),
    h("div", { class: "row" }, ask, h("small", { class: "shortcut" }, "or Ctrl+Enter")));

  /** @type {Api.round.View | undefined} */
  let before;
  async function load() {
    const [pool, { topics }, first] = await Promise.all([get("/v1/corpus/panelists"), get("/v1/catalog/topics"),
      earlier && !before ? get(`/v1/corpus/rounds/${encodeURIComponent(earlier)}`).catch(advise) : undefined]);
    panel.show(pool.panelists, before ? undefined : first?.panel.map(speaker));
    before ??= first;
    choices(topic, earlier ? "The same" : "Automatic", topics.map(({ term }) => term));
    chairChoices(chair, earlier ? "As before" : pool.chair.quotes ? "Quotes only" : `Default: ${chairName(pool.chair)}`, pool.panelists);
  }

  const element = h("section", { class: "stack" },
    h("h1", null, earlier ? "Ask a follow-up" : "Ask a question"),
    h("p", { class: "faint" }, earlier
      ? ["The panel is given ", h("a", { href: address(earlier) }, "the earlier answer"), " with your question."]
      : "Each panelist answers alone, and your chair compares them and drafts. Nothing is published until you approve it."),
    form);
  return {
    element,
    /** @param {AbortSignal} signal */
    watch(signal) {
      onDrop(form, signal, attached.add);
      live(signal, ["offer", "taxonomy", "agent"], load);
    },
  };
}
