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
 * @param {Api.mailbox.Room} room
 * @param {Omit<import("./message.js").Scene, "reveal">} scene
 * @param {number} sought the number of an entry to show, or 0 for the end
 * @param {AbortSignal} signal
 */
export function history(room, scene, sought, signal) {
  const id = encodeURIComponent(room.id);
  /** @type {Api.mailbox.Entry[]} */
  let entries = [];
  /** @type {Map<string, Api.mailbox.Receipt[]>} */
  const receipts = new Map();
  /** @type {Api.mailbox.Aside} */
  let aside = { queued: [], bccs: [] };
  // Entries are numbered without gaps, so a page is a range of numbers.
  let next = Math.max(0, Math.min(room.last - pageEntries, sought ? sought - pageEntries / 2 : Infinity));
  /** Far back in a long history, the page stops before this number. */
  const until = room.last - next > keptEntries ? next + pageEntries + 1 : undefined;
  let atEnd = !sought;
  /** How often the ledger had been cut back for another host's, as of the last page. @type {number | undefined} */
  let cuts;

  const list = h("ol");
  const earlier = action("Show earlier messages", readEarlier, "quiet");
  const later = h("a", { class: "button quiet", href: `#/rooms/${id}`, hidden: !until }, "Go to the latest messages");
  const content = h("div", null, earlier, h("div", { role: "log", "aria-label": "Messages" }, list), later);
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

  /** Puts what is beside the ledger among its entries. */
  function shown() {
    const bccs = new Map(aside.bccs.map((entry) => [entry.message, entry.bcc]));
    const numbered = new Set(entries.map((entry) => entry.message));
    const all = [...entries, ...(until ? [] : [...(aside.unposted ?? []), ...aside.queued].filter((entry) => !numbered.has(entry.message)))];
    for (const bcc of aside.bccs.filter((entry) => entry.private)) {
      const at = all.findIndex((entry) => Date.parse(entry.sent) > Date.parse(bcc.sent));
      if (at > 0 || (at === 0 ? entries[0]?.seq === 1 : !until)) all.splice(at < 0 ? all.length : at, 0, bcc);
    }
    return all.map((entry) => ({ ...entry, bcc: bccs.get(entry.message) }));
  }

  /** @param {string} which a selector */
  function reveal(which) {
    const row = list.querySelector(which);
    if (!(row instanceof HTMLElement)) return false;
    [atEnd, held] = [false, undefined];
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "center" });
    return true;
  }

  /** @param {string} wanted a message's id */
  async function revealMessage(wanted) {
    for (let left = keptEntries / pageEntries; !reveal(`[data-message="${CSS.escape(wanted)}"]`) && left > 0 && entries[0]?.seq > 1; left--) await readEarlier();
  }

  function draw() {
    earlier.hidden = (entries[0]?.seq ?? 1) <= 1;
    const rows = shown().map((entry) => ({ entry, receipts: (receipts.get(entry.message) ?? []).filter((r) => r.member !== scene.self) }));
    keyed(list, rows, (row) => row.entry.message, (row, old) => message({ ...scene, reveal: revealMessage }, row.entry, row.receipts, old));
    follow();
    if (sought && reveal(`[data-seq="${sought}"]`)) sought = 0;
  }

  /**
   * Yields the ledger between two numbers, or to its end, in the node's pages.
   * @param {number} after
   * @param {number} [before]
   */
  async function* pages(after, before) {
    while (!signal.aborted && after + 1 !== before) {
      const page = await get(`/v1/rooms/${id}/messages`, { after: String(after), before: before?.toString() });
      const kept = Math.min(...(page.cuts ?? []).slice(cuts ?? Infinity));
      cuts = page.cuts?.length ?? 0;
      if (kept < next) { // other entries have those numbers now
        [entries, next, after] = [entries.filter((entry) => entry.seq <= kept), kept, Math.min(after, kept)];
        continue;
      }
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
    if (entries[0].seq === 1) element.focus({ preventScroll: true }); // the button goes
    draw();
    refreshReceipts();
  }

  // Only delivery is for good: a retry or the addressee's own word can change any other state.
  // Of another's hand-off, a receipt comes only when it fails.
  const refreshReceipts = live(signal, ["mail-receipt", "mail-item"], async () => {
    const open = shown().filter((e) => !e.event && (receipts.get(e.message)?.some((r) => r.state !== "delivered") !== false || (e.hops && e.to))).map((e) => e.message);
    for (let i = 0; i < open.length; i += receiptsPerRequest) {
      const { messages } = await get("/v1/mail/receipts", { messages: open.slice(i, i + receiptsPerRequest).join(",") });
      for (const sent of messages) receipts.set(sent.message, sent.receipts);
    }
    if (open.length) draw();
  });

  /** Reads again what a retraction has changed: the message, and the replies that quote it. @param {(entry: Api.mailbox.Entry) => boolean} stale */
  async function reread(stale) {
    for (const { seq } of entries.filter(stale)) {
      const { entries: [now] } = await get(`/v1/rooms/${id}/messages`, { after: String(seq - 1), before: String(seq + 1) });
      entries = entries.map((entry) => (entry.seq === seq ? now : entry));
    }
  }

  // What is beside the ledger comes first, or a message that moved from there in between would be in neither.
  live(signal, [`mail-ledger/${room.id}`, `mail-aside/${room.id}`], async () => {
    const beside = await get(`/v1/rooms/${id}/aside`);
    for await (const page of pages(next, until)) {
      held = undefined;
      const gone = new Set(page.entries.filter((entry) => entry.event === "retracted").map((entry) => entry.reply_to));
      await reread((entry) => gone.has(entry.message) || (!entry.event && gone.has(entry.reply_to)));
      entries.push(...page.entries);
      next = page.next;
      if (atEnd) for (const old of entries.splice(0, entries.length - keptEntries)) receipts.delete(old.message);
    }
    aside = beside;
    draw();
    refreshReceipts();
  });

  return {
    element,
    reachesEnd: !until,
    toEnd: () => (until ? later.click() : ((atEnd = true), follow())),
    /** Shows a retraction from here at once, also while the host is away. @param {string} gone its id */
    retracted: (gone) => reread((entry) => entry.message === gone || (!entry.event && entry.reply_to === gone)).then(draw),
  };
}
