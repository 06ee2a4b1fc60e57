// One entry of a ledger, with what became of it.

import { file, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { action, badge, markdown, when } from "../../lib/ui.js";

/** @type {Record<string, string>} */
const tones = { claimed: "accent", delivered: "good", failed: "bad", dropped: "bad", blocked: "warn" };

/**
 * What a message needs of the room that it is in.
 * @typedef {object} Scene
 * @property {string} room its id
 * @property {string} self this node's name
 * @property {(entry: Api.mailbox.Entry) => void} reply
 * @property {(message: string) => void} reveal
 * @property {(retraction: Api.mailbox.Retraction) => void} retracted
 */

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

/** @type {(scene: Scene, entry: Api.mailbox.Entry) => HTMLElement} */
function draw({ room, self, reply, reveal, retracted }, entry) {
  const retract = action("Retract", async () => {
    if (confirm("Remove this message and its files from every member's copy?")) retracted(await post(`/v1/mail/${entry.message}/retract`));
  }, "quiet");
  return h("li", { class: `room-message ${entry.answers ? "reply" : ""}`, "data-message": entry.message, "data-seq": entry.seq, tabindex: -1 },
    h("span", { class: `avatar ${entry.from === self ? "own" : entry.from.includes("/") ? "agent" : ""}`, "aria-hidden": "true" }, entry.from.split("/").at(-1)?.[0]),
    h("div", null,
      entry.answers && h("button", { type: "button", class: "quiet answers", onclick: () => reveal(entry.reply_to ?? "") }, `↳ ${entry.answers.from}: ${entry.answers.text}`),
      h("div", { class: "row byline" }, h("strong", null, entry.from),
        entry.to && h("small", null, `to ${entry.to.join(", ")}`), entry.cc && h("small", null, `cc ${entry.cc.join(", ")}`),
        entry.bcc && badge(`bcc ${entry.bcc.join(", ")}`, "accent"), when(entry.sent), entry.queued && badge("queued for the host", "warn"),
        entry.unposted && badge("not in the room's history", "bad"),
        !entry.retracted && h("span", { class: "acts" },
          h("button", { type: "button", class: "quiet answer", onclick: () => reply(entry) }, "Reply"), entry.from.split("/")[0] === self && retract)),
      entry.retracted ? h("p", { class: "faint" }, entry.text) : markdown(entry.text),
      entry.attachments && h("div", { class: "row attachments" }, entry.attachments.map((a) => download(room, a))),
      h("div", { class: "row receipts" })));
}

/** How each row's entry was when it was drawn. @type {WeakMap<Element, string>} */
const drawn = new WeakMap();

/**
 * @param {Scene} scene
 * @param {Api.mailbox.Entry} entry
 * @param {Api.mailbox.Receipt[]} receipts
 * @param {HTMLElement} [old] the message as it was last drawn; if it is the same, only its receipts are drawn again
 */
export function message(scene, entry, receipts, old) {
  if (entry.event) return h("li", { class: "room-event" }, entry.text, " · ", when(entry.sent));
  const row = old && drawn.get(old) === JSON.stringify(entry) ? old : draw(scene, entry);
  drawn.set(row, JSON.stringify(entry));
  fill(/** @type {Element} */ (row.querySelector(".receipts")), !entry.retracted && [
    receipts.map((r) => h("span", { class: "receipt" }, badge(`${r.member}: ${r.state}`, tones[r.state]), r.reason && h("small", null, " ", r.reason))),
    entry.from === scene.self && entry.seq > 0 && !entry.to && !entry.cc && h("span", { title: "It is in the room's history, and asks nobody to reply." }, badge("posted")),
    receipts.some((r) => r.state === "failed" || r.state === "blocked") && action("Retry", () => post(`/v1/mail/${entry.message}/retry`))]);
  return row;
}
