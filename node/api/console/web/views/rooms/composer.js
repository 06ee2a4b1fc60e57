// Where a message is written. The draft is kept for the tab's life, and so is the
// key of the last try: a text whose answer was lost is sent again as the same message.

import { post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { action } from "../../lib/ui.js";
import { mentions } from "./mentions.js";

/** @typedef {{ text: string, tried?: { text: string, key: string } }} Draft */

/** Every room's, also when the browser's storage is full. @type {Map<string, Draft>} */
const drafts = new Map();

/** @type {(room: string) => Draft} */
const draftOf = (room) => drafts.get(room) ?? JSON.parse(sessionStorage.getItem(`draft ${room}`) ?? '{"text":""}');

/** @type {(room: string, draft: Draft) => void} */
function keep(room, draft) {
  drafts.set(room, draft);
  try {
    sessionStorage.setItem(`draft ${room}`, JSON.stringify(draft));
  } catch {
    sessionStorage.removeItem(`draft ${room}`); // an older draft must not come back
  }
}

/**
 * @param {string} room its id
 * @param {() => Api.mailbox.Member[]} members those who can be mentioned
 * @param {(sent: Api.mailbox.Sent, text: string) => void} onSent
 */
export function composer(room, members, onSent) {
  const input = h("textarea", { class: "grow", rows: 1, "aria-label": "Message", "data-room": room, placeholder: "Write, or @ to ask someone" });
  input.value = draftOf(room).text;
  input.addEventListener("input", () => keep(room, { ...draftOf(room), text: input.value }));

  const send = action("Send", async () => {
    const { text, tried } = draftOf(room);
    if (!text.trim()) return;
    const key = tried?.text === text ? tried.key : crypto.randomUUID();
    keep(room, { text, tried: { text, key } });
    const sent = await post(`/v1/rooms/${encodeURIComponent(room)}/messages`, { text, idempotency_key: key });
    // What was typed meanwhile stays, even if the room was left and opened again.
    const now = draftOf(room).text;
    keep(room, { text: now.startsWith(text) ? now.slice(text.length) : now });
    for (const area of document.querySelectorAll("textarea")) if (area.dataset.room === room) area.value = draftOf(room).text;
    onSent(sent, text);
  }, "primary");

  const choices = mentions(input, members);
  input.addEventListener("keydown", (event) => {
    // A phone's keyboard has no Shift-Enter, so there Enter is the new line.
    if (matchMedia("(pointer: coarse)").matches) return;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.defaultPrevented) return;
    event.preventDefault();
    send.click();
  });
  return h("div", { class: "room-composer stack" }, choices, h("div", { class: "row" }, input, send));
}
