// A review: what it found and what it lacks, and the change with the findings at their lines.

import { get, isLost } from "../../lib/api.js";
import { foldedList } from "../../lib/controls.js";
import { diff } from "../../lib/diff.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { problem } from "../../lib/ui.js";
import { findingCard } from "./finding.js";
import { count } from "./words.js";

/** @typedef {import("./finding.js").Finding} Finding */

/** @param {Api.round.ReviewView} review */
function headline({ findings, files, fixed, unraised }) {
  const counts = ["high", "medium", "low"].flatMap((severity) => {
    const n = findings.filter((f) => f.severity === severity).length;
    return n ? [`${n} ${severity}`] : [];
  });
  const again = findings.filter((f) => f.again).length;
  return [
    findings.length ? `${count(findings.length, "finding")} in ${count(files.length, "file")}: ${counts.join(", ")}.` : `No findings in ${count(files.length, "file")}.`,
    again + fixed.length + unraised.length > 0 && ` Since the last review: ${findings.length - again} new, ${again} still there, ${fixed.length} fixed.`];
}

/** @param {Api.round.ReviewView} review */
const summary = (review) => h("div", { class: "stack" },
  h("h2", null, headline(review)),
  review.incomplete.length > 0 && h("div", { class: "problem" },
    h("strong", null, "The review is incomplete"), review.incomplete.map((why) => h("p", null, `${why}.`))),
  review.failing > 0 && h("p", null, `The gate fails: ${count(review.failing, "finding")} at or above ${review.fail_on}.`),
  review.caveats.map((why) => h("p", { class: "caveat" }, `${why}.`)));

/** Returns the change, or why it cannot be had. @param {string} query */
async function changeOf(query) {
  try {
    return await get(`/v1/corpus/rounds/${query}/change`);
  } catch (error) {
    if (isLost(error)) throw error;
    return /** @type {Error} */ (error);
  }
}

export function reviewView() {
  const found = h("div");
  const changed = h("div", { class: "stack" });
  const [dropped, fixed, unraised] = ["Dropped", "Fixed", "Not raised again, though the code is as it was"].map(foldedList);
  const element = h("section", { class: "stack review", hidden: true, "aria-label": "Review" }, found, changed, dropped.element, fixed.element, unraised.element);

  /** @type {Api.repo.Change | Error | undefined} */
  let change;
  /** Where each finding's card goes. @type {Map<string, { element: HTMLElement, withCode: boolean }> | undefined} */
  let slots;

  /** @param {Finding[]} findings @param {Api.repo.Change | Error} change */
  function layOut(findings, change) {
    const notes = findings.map((place) => ({ place, element: h("div") }));
    const lost = change instanceof Error;
    const { element, outside } = diff(lost ? [] : change.files, notes);
    fill(changed,
      lost ? problem({ message: `the diff cannot be shown: ${change.message}` }) : outside.length > 0 && h("h3", null, "Outside the diff"),
      outside.map((note) => note.element),
      !lost && h("h3", null, "The change"), element);
    return new Map(notes.map((note) => [note.place.id, { element: note.element, withCode: outside.includes(note) }]));
  }

  return {
    element,
    /** @param {Api.round.View} round */
    async show({ query, review, revision }) {
      if (!review) return;
      change ??= await changeOf(query);
      element.hidden = false;
      found.hidden = !revision;
      keyed(found, [review], () => "summary", summary);
      // A dismissed finding keeps its place, so that nothing slides under the pointer.
      const placed = [...review.findings, ...review.dropped.filter((f) => f.status === "dismissed")];
      if (slots?.size !== placed.length || placed.some((f) => !slots?.has(f.id))) slots = layOut(placed, change);
      for (const f of placed) {
        const slot = slots.get(f.id);
        if (slot) keyed(slot.element, [f], () => f.id, (f, old) => renewed(old, findingCard(f, slot.withCode)));
      }
      dropped.show(review.dropped.filter((f) => f.status !== "dismissed"), (f) => findingCard(f, true));
      fixed.show(review.fixed, (f) => findingCard(f, true));
      unraised.show(review.unraised, (f) => findingCard(f, true));
    },
  };
}

/** Keeps a card's element, and with it the focus. @param {HTMLElement | undefined} old @param {HTMLElement} card */
function renewed(old, card) {
  if (!old) return card;
  old.className = card.className;
  return fill(old, [...card.children]);
}

/**
 * Sums up a review's turn. It is a peer's JSON, of which nothing is taken for granted.
 * @param {string} text
 * @param {boolean} checks
 */
export function reviewTurn(text, checks) {
  try {
    const { findings = [], verdicts = [] } = JSON.parse(text);
    /** @type {string[]} */
    const lines = checks
      ? verdicts.map((/** @type {{ refuted?: boolean, reason: string }} */ v) => `${v.refuted ? "Refuted" : "Holds"}: ${v.reason}`)
      : findings.map((/** @type {{ file: string, title: string }} */ f) => `${f.file}: ${f.title}`);
    const heading = `${checks ? "Judges" : "Raises"} ${count(lines.length, "finding")}`;
    return lines.length ? h("details", null, h("summary", null, heading), lines.map((line) => h("p", null, line))) : h("p", { class: "faint" }, heading);
  } catch {
    return h("p", { class: "faint" }, "This turn cannot be read.");
  }
}
