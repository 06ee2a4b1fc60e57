// Keeps the count of what needs the owner current, and tells the desktop, also while the tab is out of view.

import { get, live, changes } from "./api.js";

/** @param {{ query?: string, terminal?: string, room_id?: string, item?: string, place?: string }} notice */
export function placeOf({ query, terminal, room_id, item, place }) {
  if (item) return "#/inbox";
  if (place === "federation") return "#/federation";
  if (query) return `#/rounds/${query.replace("query:", "")}`;
  return terminal ? `#/terminals/${terminal}` : `#/rooms/${encodeURIComponent(room_id ?? "")}`;
}

/**
 * @param {AbortSignal} signal
 * @param {(count: number) => void} show
 */
export function attend(signal, show) {
  /** @type {Set<string> | undefined} */
  let known;
  const refresh = live(signal, ["inbox"], async () => {
    const { items, unread, notices } = await get("/v1/inbox");
    show(items.length + unread);
    const all = [
      ...notices.map((n) => ({ tag: `notice ${n.number}`, title: n.summary, body: n.text, href: placeOf(n) })),
      ...items.map((item) => ({ tag: `item ${item.id}`, title: "moot waits for your approval", body: item.summary, href: "#/inbox" })),
    ];
    const latest = all.findLast(({ tag }) => known && !known.has(tag));
    known = new Set(all.map(({ tag }) => tag));
    if (!latest || document.hasFocus() || globalThis.Notification?.permission !== "granted") return;
    // The tag makes one notification of those that several tabs raise.
    new Notification(latest.title, { body: latest.body, tag: latest.tag }).onclick = () => {
      location.hash = latest.href;
      focus();
    };
  });

  // A browser has few connections for a host, so one hidden tab watches for all of them.
  const tabs = new BroadcastChannel("inbox");
  tabs.onmessage = () => document.hidden && refresh();
  let hiding = new AbortController();
  function watchIfHidden() {
    hiding.abort();
    if (!document.hidden) return;
    const until = AbortSignal.any([signal, (hiding = new AbortController()).signal]);
    navigator.locks?.request("inbox", { signal: until }, async () => {
      for await (const _ of changes(until, "inbox")) {
        refresh();
        tabs.postMessage("changed");
      }
    }).catch(() => {}); // it came into view while it waited for the lock
  }
  document.addEventListener("visibilitychange", watchIfHidden, { signal });
  watchIfHidden();
}
