// Where a message is written. The draft is kept for the tab's life, with whom it is for and its files.

import { isLost, put } from "../../lib/api.js";
import { nameField } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action, problem } from "../../lib/ui.js";
import { checkSize, picker, read } from "../rounds/files.js";
import { mentions } from "./mentions.js";
import { keep, outboxOf, recall } from "./outbox.js";

/**
 * @typedef {object} Draft
 * @property {string} text
 * @property {string} bcc names, as typed
 * @property {{ message: string, words: string }} [answers]
 * @property {{ file: Api.mailbox.Attachment, says: string, secrets: string[] }[]} files uploaded
 * @property {string[]} allowed the secrets that may leave
 */

/** @type {Draft} */
const blank = { text: "", bcc: "", files: [], allowed: [] };

/** The page's own next steps, in place of flags and commands. @type {Record<string, string>} */
const nextSteps = {
  "holds-secret": "press Edit, and take it out; or, if they may have a file's secret, tick its box",
  "unknown-name": "press Edit, and type @ to see the names; an @word in backticks addresses nobody",
};

/** @param {any} refused */
const onPage = (refused) => ({ message: refused.message, next: nextSteps[refused.code] ?? refused.next });

/**
 * @param {string} room its id
 * @param {() => Api.mailbox.Member[]} members those who can be mentioned
 * @param {() => void} onSent
 * @param {AbortSignal} signal
 */
export function composer(room, members, onSent, signal) {
  const draft = () => ({ ...blank, ...recall(`draft ${room}`, blank) });
  /** @param {Partial<Draft>} part */
  const note = (part) => keep(`draft ${room}`, { ...draft(), ...part });
  /** @param {Partial<Draft>} part */
  const change = (part) => (note(part), draw());

  const input = h("textarea", { class: "grow", rows: 1, "aria-label": "Message", placeholder: "Write, or @ to ask someone" });
  input.addEventListener("input", () => note({ text: input.value }));
  const bcc = nameField("Bcc", "names, with commas between");
  const bccRow = h("label", { class: "row" }, h("strong", null, "Bcc"), bcc, h("small", null, "With no other addressee, it stays out of the history."));
  bcc.addEventListener("input", () => note({ bcc: bcc.value }));
  const blind = h("button", { type: "button", onclick: () => ((bccRow.hidden = false), bcc.focus()) }, "Bcc");
  const [busy, extras, trouble, unsent] = [h("div", { class: "faint", role: "status" }), h("div", { class: "stack" }), h("div"), h("div", { class: "stack room-unsent" })];

  /** @type {(label: string, name: string, remove: () => void) => HTMLElement} */
  const chip = (label, name, remove) => h("button", { type: "button", class: "chip", "aria-label": name, onclick: remove }, label, h("span", { class: "faint" }, "×"));

  function draw() {
    const now = draft();
    [input.value, bcc.value, bccRow.hidden] = [now.text, now.bcc, !now.bcc];
    fill(extras, now.answers && h("div", { class: "row" }, chip(`Reply to ${now.answers.words}`, "Do not reply", () => change({ answers: undefined }))),
      now.files.map(({ file, says, secrets }, i) => h("div", { class: "row" },
        chip(file.name, `Remove ${file.name}`, () => change({ files: draft().files.toSpliced(i, 1) })), h("small", { class: "grow" }, says),
        secrets.map((secret) => h("label", { class: "row" },
          h("input", {
            type: "checkbox", checked: now.allowed.includes(secret),
            onchange: (event) => note({ allowed: [...draft().allowed.filter((other) => other !== secret), ...(event.target.checked ? [secret] : [])] }),
          }), `Let other members have the secret in ${secret}`)))));
  }

  let uploads = 0;
  /** @param {File} picked */
  async function upload(picked) {
    checkSize([picked], "a message's files", "send a smaller one");
    const { content } = await read(picked);
    const report = await put(`/v1/attachments/${encodeURIComponent(picked.name)}/examine`, content);
    const file = { ...(await put(`/v1/rooms/${encodeURIComponent(room)}/attachments`, content)), name: picked.name };
    if (signal.aborted) return; // or it would go unseen with a later message
    change({ files: [...draft().files, { file, says: [report.summary, ...report.warnings].join("; "), secrets: [...new Set((report.secrets ?? []).map((s) => s.file))] }] });
  }
  const attach = picker("Attach", true, async (files) => {
    fill(trouble);
    uploads += files.length;
    for (const file of files) {
      fill(busy, `Adding ${file.name}. Send when it is listed.`);
      await upload(file).catch((error) => fill(trouble, problem(error)));
      if (--uploads === 0) fill(busy);
    }
  });

  const outbox = outboxOf(room);
  /** The drafts behind the letters, for Edit. @type {Map<string, Draft>} */
  const written = new Map();
  function send() {
    const now = draft();
    const bcc = now.bcc.split(",").map((name) => name.trim()).filter(Boolean);
    if (uploads || (!now.text.trim() && !now.files.length)) return;
    // The node decides what is a mention. This asks too often, and never too seldom.
    const mayMention = bcc.reduce((text, name) => text.replaceAll(`@${name} `, ""), now.text).includes("@");
    if (bcc.length && mayMention && !confirm("If this mentions someone who is not in Bcc, it goes into the history, for the whole room. Send it?")) return;
    const idempotency_key = crypto.randomUUID();
    written.set(idempotency_key, now);
    outbox.add({
      idempotency_key, text: now.text, reply_to: now.answers?.message, bcc,
      attachments: now.files.map(({ file }) => file), allow_secrets: now.allowed,
    });
    // Bcc stays, or the second line of a private word would go to everyone.
    change({ ...blank, answers: undefined, bcc: now.bcc });
    onSent();
  }

  function edit() {
    const [[letter], now] = [outbox.letters, draft()];
    // Two drafts are never joined, since they may be for different people.
    if (now.text.trim() || now.files.length) throw { message: "there is another draft below", next: "cut its text and remove its files, then press Edit" };
    change(written.get(letter.idempotency_key) ?? {
      text: letter.text, bcc: (letter.bcc ?? []).join(", "), allowed: letter.allow_secrets ?? [],
      answers: letter.reply_to ? { message: letter.reply_to, words: "an earlier message" } : undefined,
      files: (letter.attachments ?? []).map((file) => ({ file, says: "", secrets: [] })),
    });
    outbox.takeBack();
    input.focus();
  }

  function drawUnsent() {
    if (!outbox.letters.length) written.clear();
    fill(unsent, outbox.letters.map((letter, i) => i === 0 && outbox.failure
      ? [h("div", { class: "row" }, h("span", { class: "grow" }, h("strong", null, isLost(outbox.failure) ? "Perhaps not sent: " : "Not sent: "), letter.text),
        action("Send again", () => outbox.flush()), !isLost(outbox.failure) && action("Edit", edit)), problem(onPage(outbox.failure))]
      : h("small", null, outbox.failure ? "Waiting: " : "Sending: ", letter.text.slice(0, 200))));
  }
  outbox.addEventListener("change", drawUnsent, { signal });

  const choices = mentions(input, members);
  input.addEventListener("keydown", (event) => {
    // A phone's keyboard has no Shift-Enter, so there Enter is the new line.
    if (matchMedia("(pointer: coarse)").matches) return;
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.defaultPrevented) return;
    event.preventDefault();
    send();
  });
  draw();
  drawUnsent();
  return {
    unsent,
    element: h("div", { class: "room-composer stack" }, choices, trouble, busy, extras, bccRow,
      h("div", { class: "row" }, input, h("div", { class: "row" }, attach, blind, h("button", { type: "button", class: "primary", onclick: send }, "Send")))),
    /** A reply to a private word stays private. @type {(entry: Api.mailbox.Entry, self: string) => void} */
    reply(entry, self) {
      const others = entry.from === self ? (entry.bcc ?? []).join(", ") : entry.from;
      change({ answers: { message: entry.message, words: `${entry.from}: ${entry.text.slice(0, 60)}` }, bcc: entry.private ? others : draft().bcc });
      input.focus();
    },
  };
}
