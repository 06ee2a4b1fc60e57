// The small parts that every view is made of.

import { h } from "./dom.js";

export { markdown } from "./markdown.js";

/** @typedef {import("./dom.js").Child} Child */

/** Sets what a sentence has in `backticks` as code. @param {string} sentence */
export function prose(sentence) {
  return sentence.split("`").map((part, i) => (i % 2 ? h("code", null, part) : part));
}

/** @param {string} sentence */
export const capital = (sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1);

/**
 * Stands where there is nothing to show, and says what to do about that.
 * @param {string} title
 * @param {Child} nextStep
 */
export function empty(title, nextStep) {
  return h("div", { class: "empty" }, h("strong", null, title), h("p", null, typeof nextStep === "string" ? prose(nextStep) : nextStep));
}

/** Shows a refusal, or any other error, with its next step. @param {unknown} refusal */
export function problem(refusal) {
  const { message, next } = /** @type {{ message?: string, next?: string }} */ (refusal ?? {});
  return h("div", { class: "problem", role: "alert" },
    h("strong", null, prose(capital(message ?? String(refusal)))),
    next && h("p", null, prose(capital(next))));
}

/**
 * @param {string} text
 * @param {string} [tone] good, warn, bad or accent; otherwise neutral
 */
export function badge(text, tone) {
  return h("span", { class: `badge ${tone ?? ""}` }, text);
}

/**
 * Returns a button that does one thing at a time. It shows that it is busy, and a
 * refusal beneath the row that it stands in.
 * @param {string} label
 * @param {() => unknown} run
 * @param {string} [tone] primary or danger
 */
export function action(label, run, tone) {
  /** @type {HTMLElement | undefined} */
  let shown;
  const button = h("button", { type: "button", class: tone }, label);
  button.addEventListener("click", async () => {
    if (button.ariaBusy) return; // disabling it would take the focus away
    button.ariaBusy = "true";
    shown?.remove();
    try {
      await run();
    } catch (error) {
      shown = problem(error);
      (button.closest(".row") ?? button).after(shown);
    } finally {
      button.ariaBusy = null;
    }
  });
  return button;
}

/** Shows a time of today by the clock, and any other with its date. @param {string} time */
export function when(time) {
  const date = new Date(time);
  const today = new Date();
  /** @type {Intl.DateTimeFormatOptions} */
  const format = { hour: "numeric", minute: "2-digit" };
  if (date.toDateString() !== today.toDateString()) Object.assign(format, { month: "short", day: "numeric" });
  if (date.getFullYear() !== today.getFullYear()) format.year = "numeric";
  return h("time", { datetime: time, title: date.toLocaleString() }, date.toLocaleString(undefined, format));
}

/** Shows a text that is to be approved. @param {string} text */
export const verbatim = (text) => h("pre", { class: "verbatim" }, visible(text));

/**
 * Shows every character of a text: those that would be invisible or reorder the others by their number.
 * @param {string} text
 */
export function visible(text) {
  const parts = text.split(/((?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u);
  /** @param {string} character */
  const number = (character) => "U+" + character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return parts.map((part, i) => (i % 2 ? h("mark", { title: "An invisible character" }, number(part)) : part));
}
