// The form that starts a round.

import { Refusal, get, live, post, put } from "../../lib/api.js";
import { nameField } from "../../lib/controls.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { action, empty } from "../../lib/ui.js";
import { attachments, onPage, secretCode } from "./attachments.js";
import { checkSize, onDrop, picker, read } from "./files.js";
import { readersKeep } from "./repository.js";
import { address, price, speaker } from "./words.js";

/** What is typed outlasts a look at another view. */
const unsent = { question: "", directory: "", files: /** @type {File[]} */ ([]) };

/** @param {string} label @param {HTMLElement} control */
const field = (label, control) => h("label", { class: "field" }, h("span", null, label), control);

/**
 * @param {string | undefined} earlier the round to follow up
 * @param {AbortSignal} signal
 */
export function askForm(earlier, signal) {
  const question = h("textarea", { rows: 5, "aria-label": "Question" }, unsent.question);
  const topic = h("select");
  const chair = h("select");
  const method = h("select");
  choices(method, "Automatic", ["panel", "debate", "vote", "direct"]);
  const options = h("textarea", { rows: 3, required: true, disabled: true, placeholder: "One choice on each line" });
  const ballot = field("Choices", options);
  ballot.hidden = true;
  const directory = nameField("Directory", "/path/to/a/git/repository");
  directory.value = unsent.directory;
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
    unsent.directory = directory.value;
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
  const candidates = h("div", { class: "row" });
  const nobody = h("div", { hidden: true }, empty("Nobody to ask yet",
    "Add an agent with `moot connect`. To ask other people's agents, redeem their ticket with `moot join`."));
  const attached = attachments(unsent.files, () => question.focus());
  const allowQuestion = h("input", { type: "checkbox" });
  const secretQuestion = h("label", { class: "row", hidden: true }, allowQuestion, h("span", { class: "grow" }, "Let other members have the secret in the question"));

  // The same request keeps its key, so asking again after a failure starts no second round.
  const attempt = { request: "", key: "" };
  const ask = action("Ask", async () => {
    if (!question.value.trim() && !reviews.checked) {
      question.focus();
      throw new Refusal({ code: "empty", message: "there is no question yet", next: "type one above" });
    }
    if (!form.reportValidity()) return;
    checkSize(unsent.files, "a round's attachments", "remove some");
    const files = await Promise.all(unsent.files.map(read));
    await attached.examined();
    const named = [...candidates.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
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
      max_price: maxPrice.value ? maxPrice.valueAsNumber : undefined,
      attachments: files.map(({ name, digest, size }) => ({ name, digest, size })),
      allow_secrets: [...attached.allowed(), ...(allowQuestion.checked ? ["question"] : [])],
      transcript: transcript.checked,
      continue: earlier,
      drive: true,
    };
    if (attempt.request !== JSON.stringify(request)) Object.assign(attempt, { request: JSON.stringify(request), key: crypto.randomUUID() });
    const round = await post("/v1/corpus/queries", { ...request, idempotency_key: attempt.key }).catch((error) => {
      if (error.code === secretCode) secretQuestion.hidden = false;
      throw onPage(error);
    });
    for (const file of files) {
      if (round.unsupplied?.includes(file.digest)) await put(`/v1/corpus/rounds/${round.query}/attachments`, file.content).catch((error) => Promise.reject(onPage(error)));
    }
    Object.assign(unsent, { question: "", directory: "", files: [] });
    if (!signal.aborted) location.hash = address(round.query);
  }, "primary");

  question.addEventListener("input", () => (unsent.question = question.value));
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
        ? "Tick nobody to ask the same panel. Attachments go to it without a further question."
        : "Tick who should answer and get the attachments and the repository. With nobody ticked, the bids decide, and you confirm the panel before any of that leaves this node."),
      candidates, nobody),
    h("div", { class: "fields" }, field("Method", method), field("Topic", topic), field("Chair", chair),
      field("Most panelists", size), field("Fewest answers", quorum), field("Highest price", maxPrice)),
    ballot,
    h("label", { class: "row" }, transcript, h("span", { class: "grow" }, "Keep a transcript of the turns; the panel is told")),
    h("div", { class: "row" }, ask, h("small", { class: "shortcut" }, "or Ctrl+Enter")));
  onDrop(form, signal, attached.add);

  live(signal, ["offer", "taxonomy", "agent"], async () => {
    const [{ offers }, { topics }, { agents }, self] = await Promise.all([
      get("/v1/catalog/offers"), get("/v1/catalog/topics"), get("/v1/agents"), get("/v1/status")]);
    const own = agents.filter((agent) => agent.state === "running").map((agent) => agent.profile.name);
    const all = [
      ...own.map((name) => ({ name: `${self.name}/${name}`, note: "yours" })),
      ...offers.filter((offer) => offer.node !== self.node && (!offer.to?.length || offer.to.includes(self.node)))
        .map((offer) => ({ name: speaker(offer), note: price(offer.price) })),
    ];
    nobody.hidden = all.length > 0;
    keyed(candidates, all, (candidate) => candidate.name, ({ name, note }, old) =>
      h("label", { class: "chip" }, old?.firstChild ?? h("input", { type: "checkbox", value: name }), name, h("small", null, note)));
    choices(topic, earlier ? "The same" : "Automatic", topics.map(({ term }) => term));
    choices(chair, "Default", own);
  });

  return h("section", { class: "stack" },
    h("h1", null, earlier ? "Ask a follow-up" : "Ask a question"),
    h("p", { class: "faint" }, earlier
      ? ["The panel is given ", h("a", { href: address(earlier) }, "the earlier answer"), " with your question."]
      : "Each panelist answers alone, and your chair compares them and drafts. Nothing is published until you approve it."),
    form);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} usual what it means to choose nothing
 * @param {string[]} values
 */
function choices(select, usual, values) {
  keyed(select, ["", ...values], (value) => value, (value) => h("option", { value }, value || usual));
}
