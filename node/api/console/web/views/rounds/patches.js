// Patches: those of a fix side by side, and all that the node keeps. Each can be tested, applied and taken back.

import { del, get, live, post } from "../../lib/api.js";
import { diff } from "../../lib/diff.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { action, badge, empty, problem, verbatim, visible } from "../../lib/ui.js";
import { count } from "./words.js";

/** @type {Record<string, string>} */
const tones = { passed: "good", failed: "bad", "timed-out": "bad" };

/** @param {Pick<Api.corpus.TestRun, "output">} run @param {string} title */
const output = (run, title) => run.output && h("details", null, h("summary", null, title), verbatim(run.output));

/** A patch's change never changes, so it is fetched and built once. @param {Map<string, HTMLElement>} built @param {string} id */
function changeOf(built, id) {
  let element = built.get(id);
  if (!element) {
    const place = (element = h("div"));
    built.set(id, place);
    get(`/v1/patches/${id}`).then(({ change }) => fill(place, diff(change.files).element), (error) => {
      built.delete(id);
      fill(place, problem(error));
    });
  }
  return element;
}

/**
 * @param {Api.round.PatchView} patch
 * @param {Map<string, HTMLElement>} built
 * @param {{ chosen?: boolean, about?: string }} more
 */
function patchCard(patch, built, { chosen, about }) {
  const { id, changes_tests: changed = [] } = patch;
  const tried = h("div", { class: "stack", role: "status" });
  return h("section", { class: `card stack ${chosen ? "signed" : ""}`, "aria-label": `Patch of ${patch.agent}` },
    h("div", { class: "row" }, h("strong", { class: "grow" }, patch.agent),
      chosen && badge("Chosen", "accent"), patch.applied && badge("Applied", "accent"), badge(`Tests: ${patch.tests}`, tones[patch.tests])),
    about && h("p", null, visible(about)),
    id && h("small", null, h("code", null, id), ` ${count(patch.files.length, "file")}, +${patch.added} −${patch.removed}`),
    patch.why && h("p", { class: "faint" }, patch.why),
    changed.length > 0 && h("p", { class: "caveat" }, "It changes tests: ", visible(changed.join(", "))),
    patch.original_tests && patch.original_tests !== "passed" && h("p", { class: "caveat" }, "It does not pass the tests as they were."),
    patch.unfinished && h("p", { class: "caveat" }, "The agent was stopped before it had finished."),
    patch.summary && h("p", { class: "summary" }, visible(patch.summary)),
    id && !patch.dropped && changeOf(built, id),
    output(patch, "The tests' output"),
    patch.dropped ? h("p", { class: "faint" }, "You have dropped it.") : id && h("div", { class: "row" },
      patch.applied ? action("Undo", () => post(`/v1/patches/${id}/undo`)) : action("Apply", () => post(`/v1/patches/${id}/apply`), chosen ? "primary" : undefined),
      action("Test again", async () => {
        const run = await post(`/v1/patches/${id}/test`, {});
        fill(tried, h("p", null, `On your working tree as it is now, the tests: ${run.tests}.`), output(run, "Their output"));
      }),
      action("Drop", () => confirm("Drop this patch for good? What it has changed stays.") && del(`/v1/patches/${id}`), "danger")),
    tried);
}

/** @param {Api.round.FixView} fix @param {boolean} decided */
const summary = ({ command, baseline, withheld, chosen }, decided) => h("div", { class: "stack" },
  h("h2", null, decided && !chosen ? "No patch passes the tests as they were, so none is chosen" : "Patches"),
  h("p", { class: "faint" }, h("code", null, visible(command)), baseline ? ` before any change: ${baseline.tests}.` : " is running on the code as it is…"),
  baseline && output(baseline, "Its output"),
  baseline?.tests === "passed" && h("p", { class: "caveat" }, "The tests passed before any change, so they show only that a patch breaks none of them."),
  withheld.length > 0 && h("p", { class: "caveat" }, "The tests ran without what looks like a secret: ", visible(withheld.join(", "))));

export function fixView() {
  const [head, cards] = [h("div"), h("div", { class: "patches" })];
  const element = h("section", { class: "stack", hidden: true, "aria-label": "Patches" }, head, cards);
  const built = new Map();
  return {
    element,
    /** @param {Api.round.View} round */
    show({ fix, revision }) {
      if (!fix) return;
      element.hidden = false;
      keyed(head, [{ fix: { ...fix, patches: [] }, decided: Boolean(revision) }], () => "summary", (shown) => summary(shown.fix, shown.decided));
      keyed(cards, fix.patches.map((patch) => ({ patch, chosen: patch.id === fix.chosen })), ({ patch }) => patch.agent,
        ({ patch, chosen }) => patchCard(patch, built, { chosen }));
    },
  };
}

/** Patches that the page of all of them shows at first. */
const pageSize = 10;

/** @param {AbortSignal} signal */
export function patchesPage(signal) {
  let shown = pageSize;
  const cards = h("div", { class: "stack" });
  const none = empty("No patches", "Ask with a directory and a command for its tests, and each panelist makes one.");
  const older = h("button", { class: "quiet", hidden: true, onclick: () => ((shown += pageSize), refresh()) }, "Show older patches");
  const built = new Map();
  none.hidden = true;
  const refresh = live(signal, ["patch"], async () => {
    const { patches } = await get("/v1/patches");
    none.hidden = patches.length > 0;
    older.hidden = patches.length <= shown;
    keyed(cards, patches.slice(-shown).reverse(), (kept) => kept.id, (kept) =>
      patchCard({ ...kept, applied: Boolean(kept.applied) }, built, { about: `${kept.repository}: ${kept.task}` }));
  });
  return h("article", { class: "stack" }, h("h1", null, "Patches"), none, cards, older);
}
