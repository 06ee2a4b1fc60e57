// What waits for the owner. A card never moves or changes what it asks: one that is
// decided or withdrawn keeps its place and size, and a new one goes last. So whatever
// happens between reading and clicking, the click cannot land on another item.

import { del, get, live, post } from "../lib/api.js";
import { placeOf } from "../lib/attention.js";
import { foldedList, pick } from "../lib/controls.js";
import { fill, h, keyed } from "../lib/dom.js";
import { action, badge, empty, verbatim, when } from "../lib/ui.js";
import { confirmRejection } from "./rounds/words.js";

/** @type {Record<string, string>} */
const kinds = {
  panel: "Confirm a panel",
  publish: "Publish an answer",
  turn: "Send a turn",
  permission: "Use a tool",
  workbench: "Run or read on this machine",
  keepers: "Change the keepers",
  "room-agent": "Lend an agent to a room",
  "room-host": "Host a room",
  "room-transfer": "Take over a room",
  "room-standby": "Stand by for a room",
  "room-adopt": "Follow a room to a new host",
};

/**
 * @param {Api.approval.Item} item
 * @param {string | undefined} peer the name of the member who caused it
 * @param {() => void} onClosed
 */
function card(item, peer, onClosed) {
  const outcome = h("span", { role: "status" });
  const choices = h("div", { class: "row" }, action("Approve", () => decide(true), "primary"),
    item.reads && action("Allow reads for this turn", () => decide(true, true)), action("Deny", () => (item.kind !== "publish" || confirmRejection()) && decide(false), "danger"));
  const title = kinds[item.kind] ?? item.kind;
  const element = h("article", { class: "card stack inbox-item", tabindex: -1, "aria-label": title },
    h("header", { class: "row" }, h("h2", { class: "grow" }, title), when(item.filed)),
    h("p", null, item.summary),
    item.question && [h("h3", null, "The question"), verbatim(item.question), h("h3", null, "The reply")],
    item.detail && verbatim(item.detail),
    item.lapses && h("p", null, "It lapses at ", when(item.lapses), "."),
    h("small", null, [item.agent && `agent ${item.agent}`, peer && `from ${peer}`, `item ${item.id}`].filter(Boolean).join(" · ")),
    h("footer", null, choices, outcome));

  /** @param {HTMLElement} result */
  function close(result) {
    if (choices.contains(document.activeElement)) element.focus({ preventScroll: true });
    element.classList.add("closed");
    fill(outcome, result);
    onClosed();
  }

  /** @param {boolean} approve */
  async function decide(approve, reads = false) {
    const { approved } = await (reads ? post(`/v1/inbox/${item.id}/approve-reads`) : approve ? post(`/v1/inbox/${item.id}/approve`) : post(`/v1/inbox/${item.id}/deny`));
    close(approved ? badge("Approved", "good") : badge("Denied", "bad"));
  }

  return { element, withdraw: () => element.classList.contains("closed") || close(badge("No longer waiting")) };
}

/** Lists what is unread. It comes below the cards, which must not move. */
function unreadList() {
  let up_to = 0;
  const [heading, list] = [h("h2", { class: "grow" }), h("nav", { class: "picks", "aria-label": "Unread" })];
  const element = h("section", { class: "stack", hidden: true },
    h("div", { class: "row" }, heading, action("Mark all as read", () => post("/v1/inbox/read", { up_to }), "quiet")), list);
  return {
    element,
    /** @param {Api.api.Inbox} inbox */
    show({ unread, notices, latest }) {
      [up_to, element.hidden] = [latest, !unread];
      fill(heading, `${unread} unread`);
      keyed(list, notices.toReversed(), (n) => n.number, (n) => pick(placeOf(n), false, n.summary, n.text, when(n.at)));
    },
  };
}

/** A browser lets a page ask only after a click. */
function desktopSwitch() {
  const button = action("Notify me on the desktop", async () => {
    if ((await Notification.requestPermission()) === "denied") throw { message: "the browser blocks this page's notifications", next: "allow them in its site settings" };
    button.hidden = Notification.permission === "granted";
  }, "quiet");
  button.hidden = !globalThis.Notification || Notification.permission === "granted";
  return button;
}

/**
 * @param {HTMLElement} root
 * @param {string[]} _args
 * @param {AbortSignal} signal
 */
export function mount(root, _args, signal) {
  const list = h("div", { class: "stack" });
  const nothing = h("div", { class: "card", hidden: true },
    empty("Nothing waits for you", "Mentions, replies, answers to publish and requests to use a tool appear here as they come. Ask something in Rounds, or lend an agent in Agents."));
  const unread = unreadList();
  const tidy = h("button", { type: "button", class: "quiet", disabled: true }, "Clear decided");
  tidy.addEventListener("click", () => {
    for (const closed of list.querySelectorAll(".closed")) closed.remove();
    tidy.disabled = true;
    nothing.hidden = list.childElementCount > 0 || !unread.element.hidden;
  });
  const consents = foldedList("Allowed without asking");
  live(signal, ["consent"], async () => consents.show((await get("/v1/consents")).consents, (c) =>
    h("div", { class: "row" }, h("span", { class: "grow" }, "Your tools send files from ", h("code", null, c.place), " to ", h("strong", null, c.agent)),
      action("Withdraw", () => del(`/v1/consents/${c.id}`), "danger"))));
  fill(root, h("div", { class: "stack inbox" }, h("div", { class: "row" }, h("h1", { class: "grow" }, "Inbox"), tidy, desktopSwitch()), nothing, list, unread.element, consents.element));

  /** The cards that wait, by all that they show. @type {Map<string, ReturnType<typeof card>>} */
  let waiting = new Map();
  live(signal, ["inbox"], async () => {
    const [inbox, { peers }] = await Promise.all([get("/v1/inbox"), get("/v1/status")]);
    unread.show(inbox);
    const before = waiting;
    waiting = new Map();
    for (const item of inbox.items) {
      const key = JSON.stringify(item);
      const shown = before.get(key) ?? card(item, peers.find((p) => p.node === item.peer)?.name ?? item.peer, () => (tidy.disabled = false));
      if (!before.delete(key)) list.append(shown.element);
      waiting.set(key, shown);
    }
    for (const gone of before.values()) gone.withdraw();
    nothing.hidden = list.childElementCount > 0 || !unread.element.hidden;
  });
}
