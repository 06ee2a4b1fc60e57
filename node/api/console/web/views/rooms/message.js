// One entry of a ledger, with what became of it.

import { file, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { action, badge, markdown, when } from "../../lib/ui.js";

/** @type {Record<string, string>} */
const tones = { claimed: "accent", delivered: "good", failed: "bad", dropped: "bad", blocked: "warn" };

/**
 * @param {string} room
 * @param {Api.mailbox.Attachment} attachment
 */
function download(room, { name, digest, size }) {
  return action(`↓ ${name} (${Math.ceil(size / 1024).toLocaleString()} KiB)`, async () => {
    const bytes = await file(`/v1/rooms/${encodeURIComponent(room)}/attachments/${encodeURIComponent(digest)}`);
    const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  });
}

/**
 * @param {string} room its id
 * @param {Api.mailbox.Entry} entry one without a number is only queued
 * @param {Api.mailbox.Receipt[]} receipts
 * @param {string} self this node's name
 * @param {HTMLElement} [old] the message as it was last drawn; only its receipts are drawn again
 */
export function message(room, entry, receipts, self, old) {
  if (entry.event) return h("li", { class: "room-event" }, entry.text, " · ", when(entry.sent));
  const row = old?.dataset.seq === String(entry.seq) ? old : h("li", { class: "room-message", "data-seq": entry.seq },
    h("span", { class: `avatar ${entry.from === self ? "own" : entry.from.includes("/") ? "agent" : ""}`, "aria-hidden": "true" }, entry.from.split("/").at(-1)?.[0]),
    h("div", null,
      h("div", { class: "row byline" }, h("strong", null, entry.from),
        entry.to && h("small", null, `to ${entry.to.join(", ")}`), entry.cc && h("small", null, `cc ${entry.cc.join(", ")}`),
        when(entry.sent), !entry.seq && badge("queued for the host", "warn")),
      markdown(entry.text),
      entry.attachments && h("div", { class: "row attachments" }, entry.attachments.map((a) => download(room, a))),
      h("div", { class: "row receipts" })));
  fill(/** @type {Element} */ (row.querySelector(".receipts")),
    receipts.map((r) => h("span", { class: "receipt" }, badge(`${r.member}: ${r.state}`, tones[r.state]), r.reason && h("small", null, " ", r.reason))),
    entry.from === self && entry.seq > 0 && !entry.to && !entry.cc && h("span", { title: "It is in the room's history, and asks nobody to reply." }, badge("posted")),
    receipts.some((r) => r.state === "failed" || r.state === "blocked") && action("Retry", () => post(`/v1/mail/${entry.message}/retry`)));
  return row;
}
