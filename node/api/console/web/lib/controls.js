// Ways to choose and to enter something, which several views share.

import { fill, h, keyed } from "./dom.js";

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

/** Returns a folded list, which is hidden while it is empty. @param {string} title */
export function foldedList(title) {
  const [heading, list] = [h("summary"), h("div", { class: "stack" })];
  const element = h("details", { class: "folded", hidden: true, "aria-label": title }, heading, list);
  return {
    element,
    /** @type {<Item>(items: Item[], render: (item: Item) => Element) => void} */
    show(items, render) {
      element.hidden = items.length === 0;
      fill(heading, `${title}: ${items.length}`);
      keyed(list, [...items.entries()], ([i]) => i, ([, item]) => render(item));
    },
  };
}
