// A room's ledger, from its end backwards, with the receipts of what is shown.

import { get, live } from "../../lib/api.js";
import { h, keyed } from "../../lib/dom.js";
import { action } from "../../lib/ui.js";
import { message } from "./message.js";

const pageEntries = 50;
/** A page that is left open forgets the entries before these, unless they are being read. */
const keptEntries = 300;
/** So many ids fit the endpoint's limit. */
const receiptsPerRequest = 200;

/**
 * What was sent from this page and is in no ledger yet, as while a host is away,
 * each with the number after which it will be found.
 * @type {Map<string, (Api.mailbox.Entry & { after: number })[]>}
 */
const outboxes = new Map();

/**
 * @param {Api.mailbox.Room} room
 * @param {string} self this node's name
 * @param {AbortSignal} signal
 */
export function history(room, self, signal) {
  const id = encodeURIComponent(room.id);
  /** @type {Api.mailbox.Entry[]} */
  let entries = [];
  /** @type {Map<string, Api.mailbox.Receipt[]>} */
  const receipts = new Map();
  // Entries are numbered without gaps, so a page is a range of numbers.
  const outbox = () => outboxes.get(room.id) ?? [];
  let next = Math.min(Math.max(0, room.last - pageEntries), ...outbox().map((entry) => entry.after));
  let atEnd = true;

  const list = h("ol");
  const earlier = action("Show earlier messages", readEarlier, "quiet");
  const content = h("div", null, earlier, h("div", { role: "log", "aria-label": "Messages" }, list));
  const element = h("div", { class: "room-history", tabindex: 0, role: "group", "aria-label": "History" }, content);
  earlier.hidden = true;

  // A reader stays where they are: at the end, or so far from it while entries come in above.
  /** @type {number | undefined} */
  let held;
  let lastTop = 0;
  const follow = () => {
    if (atEnd) element.scrollTop = element.scrollHeight;
    else if (held !== undefined) element.scrollTop = element.scrollHeight - held;
    lastTop = element.scrollTop;
  };
  element.addEventListener("scroll", () => {
    if (element.scrollTop === lastTop) return;
    lastTop = element.scrollTop;
    atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
    held = undefined;
  });
  const resized = new ResizeObserver(follow);
  resized.observe(content);
  resized.observe(element);
  signal.addEventListener("abort", () => resized.disconnect());

  const shown = () => [...entries, ...outbox()];

  /** Takes out of the outbox what the ledger has. */
  function settle() {
    const numbered = new Set(entries.map((entry) => entry.message));
    outboxes.set(room.id, outbox().filter((entry) => !numbered.has(entry.message)));
  }

  function draw() {
    earlier.hidden = (entries[0]?.seq ?? 1) <= 1;
    const rows = shown().map((entry) => ({ entry, receipts: (receipts.get(entry.message) ?? []).filter((r) => r.member !== self) }));
    keyed(list, rows, (row) => row.entry.message, (row, old) => message(room.id, row.entry, row.receipts, self, old));
    follow();
  }

  /**
   * Yields the ledger between two numbers, or to its end, in the node's pages.
   * @param {number} after
   * @param {number} [before]
   */
  async function* pages(after, before) {
    while (!signal.aborted && after + 1 !== before) {
      const page = await get(`/v1/rooms/${id}/messages`, { after: String(after), before: before?.toString() });
      if (!page.entries.length) return;
      yield page;
      after = page.next;
    }
  }

  async function readEarlier() {
    const first = entries[0].seq;
    /** @type {Api.mailbox.Entry[]} */
    const found = [];
    for await (const page of pages(Math.max(0, first - 1 - pageEntries), first)) found.push(...page.entries);
    if (entries[0].seq !== first) return;
    [atEnd, held] = [false, element.scrollHeight - element.scrollTop];
    entries = [...found, ...entries];
    settle();
    if (entries[0].seq === 1) element.focus({ preventScroll: true }); // the button goes
    draw();
    refreshReceipts();
  }

  // Only delivery is for good: a retry or the addressee's own word can change any other state.
  const refreshReceipts = live(signal, ["mail-receipt", "mail-item"], async () => {
    const open = shown().filter((e) => !e.event && (receipts.get(e.message)?.some((r) => r.state !== "delivered") ?? true)).map((e) => e.message);
    for (let i = 0; i < open.length; i += receiptsPerRequest) {
      const { messages } = await get("/v1/mail/receipts", { messages: open.slice(i, i + receiptsPerRequest).join(",") });
      for (const sent of messages) receipts.set(sent.message, sent.receipts);
    }
    if (open.length) draw();
  });

  live(signal, [`mail-ledger/${room.id}`], async () => {
    for await (const page of pages(next)) {
      next = page.next;
      held = undefined;
      entries.push(...page.entries);
      settle();
      if (atEnd) for (const gone of entries.splice(0, entries.length - keptEntries)) receipts.delete(gone.message);
      draw();
      refreshReceipts();
    }
  });

  return {
    element,
    /** Shows a message that the node has taken. @type {(sent: Api.mailbox.Sent, text: string) => void} */
    queued(sent, text) {
      const others = outbox().filter((entry) => entry.message !== sent.message);
      outboxes.set(room.id, [...others, { message: sent.message, seq: 0, after: next, from: self, text, sent: new Date().toISOString() }]);
      settle();
      if (!receipts.has(sent.message)) receipts.set(sent.message, sent.receipts);
      atEnd = true;
      draw();
      refreshReceipts();
    },
  };
}
