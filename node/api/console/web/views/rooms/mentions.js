// Completes @names in a text area, by keyboard or pointer.

import { fill, h } from "../../lib/dom.js";

const mostChoices = 8;

/**
 * Returns the list of choices. A key that it uses has its default prevented.
 * @param {HTMLTextAreaElement} input
 * @param {() => Api.mailbox.Member[]} members
 */
export function mentions(input, members) {
  const list = h("ul", { id: "mentions", class: "mentions", role: "listbox", "aria-label": "Members to mention", hidden: true });
  /** @type {Api.mailbox.Member[]} */
  let choices = [];
  let chosen = 0;
  input.setAttribute("aria-autocomplete", "list");
  input.setAttribute("aria-controls", list.id);

  /** What follows an @ that begins a word, up to the caret. */
  const typed = () => input.value.slice(0, input.selectionStart).match(/(?<![\p{L}\p{N}\\@])@([\p{L}\p{N}\p{M}/._-]{0,80})$/u)?.[1];

  /** @type {(found: Api.mailbox.Member[], place?: number) => void} */
  function show(found, place = 0) {
    [choices, chosen, list.hidden] = [found, place, !found.length];
    fill(list, found.map((member, i) => h("li", {
      id: `mention-${i}`, role: "option", "aria-selected": String(i === chosen),
      onmousedown: (event) => event.preventDefault(), // the text keeps the focus
      onclick: () => accept(member),
    }, h("strong", null, member.name), member.display && h("bdi", { class: "faint" }, member.display))));
    if (found.length) input.setAttribute("aria-activedescendant", `mention-${chosen}`);
    else input.removeAttribute("aria-activedescendant");
  }

  function suggest() {
    const start = typed()?.normalize().toLowerCase();
    if (start === undefined) return show([]);
    /** @param {Api.mailbox.Member} m */
    const spellings = (m) => [m.name, m.name.split("/")[1], m.display?.toLowerCase()];
    /** @param {Api.mailbox.Member} m */
    const exact = (m) => Number(m.name === start) + Number(spellings(m).includes(start));
    show(members().filter((m) => spellings(m).some((name) => name?.startsWith(start))).sort((a, b) => exact(b) - exact(a)).slice(0, mostChoices));
  }

  /** @param {Api.mailbox.Member} member */
  function accept({ name }) {
    const start = typed();
    if (start !== undefined) input.setRangeText(`${name} `, input.selectionStart - start.length, input.selectionStart, "end");
    input.dispatchEvent(new Event("input"));
  }

  input.addEventListener("input", suggest);
  input.addEventListener("click", suggest);
  input.addEventListener("blur", () => show([]));
  input.addEventListener("keydown", (event) => {
    if (!choices.length || event.isComposing || event.shiftKey) return;
    switch (event.key) {
      case "ArrowDown": show(choices, (chosen + 1) % choices.length); break;
      case "ArrowUp": show(choices, (chosen + choices.length - 1) % choices.length); break;
      case "Enter": case "Tab": accept(choices[chosen]); break;
      case "Escape": show([]); break;
      case "ArrowLeft": case "ArrowRight": case "Home": case "End": return show([]);
      default: return;
    }
    event.preventDefault();
  });
  return list;
}
