// Markdown is parsed by the node, within its bounds, into elements that are safe to show.

import { post } from "./api.js";
import { fill, h } from "./dom.js";

/** A batch stays below the API's 1 MiB, even if every character needs six bytes. */
const batchCharacters = 160_000;
const batchTexts = 256;

/** @type {{ text: string, element: HTMLElement }[]} */
const waiting = [];

/** What was laid out last, so that a row which is rendered again does not flicker. @type {Map<string, Api.console.Element>} */
const recent = new Map();

/**
 * Returns an element that shows the text: as written at first, and for good if the
 * node cannot lay it out. It sends a bubbling "laidout" event when that changes.
 * @param {string} text
 */
export function markdown(text) {
  const known = recent.get(text);
  if (known) return h("div", { class: "markdown" }, known.children?.map(build));
  const element = h("div", { class: "markdown" }, h("p", null, text));
  if (waiting.push({ text, element }) === 1) queueMicrotask(flush);
  return element;
}

function flush() {
  while (waiting.length) {
    let size = 0;
    const over = waiting.findIndex(({ text }, i) => (size += text.length) > batchCharacters || i === batchTexts);
    layOut(waiting.splice(0, over < 0 ? waiting.length : Math.max(over, 1)));
  }
}

/** @param {typeof waiting} batch */
async function layOut(batch) {
  const reply = await post("/v1/console/markdown", { texts: batch.map(({ text }) => text) }).catch(() => null);
  reply?.layouts.forEach((layout, i) => {
    const { text, element } = batch[i];
    if (recent.size >= batchTexts) recent.delete(recent.keys().next().value ?? "");
    recent.set(text, layout);
    fill(element, layout.children?.map(build)).dispatchEvent(new Event("laidout", { bubbles: true }));
  });
}

/**
 * @param {Api.console.Element} e
 * @returns {import("./dom.js").Child}
 */
function build({ tag, text, href, start, children }) {
  if (!tag) return text;
  const attributes = href ? { href, target: "_blank", rel: "noopener noreferrer" } : { start: tag === "ol" && (start ?? 0) };
  return h(/** @type {keyof HTMLElementTagNameMap} */ (tag), attributes, text, children?.map(build));
}
