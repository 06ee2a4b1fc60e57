// Ways to choose and to enter something, which several views share.

import { h } from "./dom.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * A row of fields in which Enter presses the button.
 * @param {Child} fields
 * @param {HTMLButtonElement} button from action
 */
export function form(fields, button) {
  button.type = "submit";
  return h("form", { class: "row", onsubmit: (event) => event.preventDefault() }, fields, button);
}

/**
 * A field for a name, which a phone must not correct.
 * @param {string} label
 * @param {string} placeholder
 * @param {HTMLDataListElement} [choices]
 */
export function nameField(label, placeholder, choices) {
  return h("input", { class: "grow", "aria-label": label, placeholder, list: choices?.id, autocomplete: "off", autocapitalize: "none", spellcheck: "false" });
}

/**
 * A link in the list beside a view's subject.
 * @param {string} href
 * @param {boolean} current
 * @param {Child} title
 * @param {Child} note
 * @param {Child} [state]
 */
export function pick(href, current, title, note, state) {
  return h("a", { class: "pick", href, "aria-current": current && "true" }, h("span", null, h("strong", null, title), h("small", null, note)), state);
}
