// The federation from this node: a picture, what has just changed, and the same facts as tables.

import { get, live, post } from "../lib/api.js";
import { fill, h, keyed } from "../lib/dom.js";
import { action, badge, prose } from "../lib/ui.js";
import { address, changes, nodeName, PATHS, relayState, roomName, roomState } from "./federation/facts.js";
import { keepersCard } from "./federation/keepers.js";
import { lossCard } from "./federation/loss.js";
import { picture } from "./federation/picture.js";

const keptChanges = 12;

/** @type {Record<string, string>} */
const tones = { direct: "good", relay: "accent", connected: "good", unreachable: "bad", live: "good", interrupted: "bad" };

/** @type {(state: string, why?: { message: string }) => import("../lib/dom.js").Child} */
const mark = (state, why) => [badge(state, tones[state]), why && h("small", null, why.message)];

/**
 * A card with a table, and the function that gives it its rows.
 * @template Row
 * @param {string} title
 * @param {string[]} heads
 * @param {string} nextStep shown without rows
 * @param {(row: Row) => string} keyOf
 * @param {(row: Row) => import("../lib/dom.js").Child[]} cells
 */
function table(title, heads, nextStep, keyOf, cells) {
  const body = h("tbody");
  const grid = h("table", { class: "table", "aria-label": title }, h("thead", null, h("tr", null, heads.map((head) => h("th", { scope: "col" }, head)))), body);
  const none = h("p", { class: "faint" }, prose(nextStep));
  return {
    element: h("section", { class: "card" }, h("h2", null, title), grid, none),
    /** @param {Row[]} rows */
    show(rows) {
      [grid.hidden, none.hidden] = [!rows.length, rows.length > 0];
      const focused = document.activeElement; // a cell that moves to a new row loses it
      keyed(body, rows, keyOf, (row) => h("tr", null, cells(row).map((cell) => h("td", null, cell))));
      if (focused instanceof HTMLElement && body.contains(focused)) focused.focus({ preventScroll: true });
    },
  };
}

/** @param {string} url */
const place = (url) => h("span", { class: "address" }, address(url));

/** @param {string} name */
function pinger(name) {
  const time = h("small", { role: "status" });
  const button = action("Ping", async () => {
    fill(time);
    fill(time, `${(await post(`/v1/federation/members/${name}/ping`)).rtt_ms.toFixed(1)} ms`);
  });
  button.ariaLabel = `Ping ${name}`;
  return h("div", null, h("div", { class: "row" }, button, time));
}

/**
 * @param {HTMLElement} root
 * @param {string[]} _args
 * @param {AbortSignal} signal
 */
export function mount(root, _args, signal) {
  const drawing = picture();
  const canvas = h("div", null, drawing.element);
  const news = h("ol", { role: "log", "aria-label": "Changes" });
  const rooms = table("Rooms", ["Room", "Epoch", "Relay", "State"], "This node is in no open room. Create one in Rooms.",
    (/** @type {{ room: Api.api.MappedRoom, host: string }} */ row) => row.room.id,
    ({ room, host }) => [[roomName(room), h("small", null, `on ${host}`, room.nodes.length > 1 && ` · ${room.nodes.length} nodes`)], room.epoch || "–", room.relay ? place(room.relay) : "–", mark(roomState(room), room.epoch ? room.trouble : undefined)]);
  const relays = table("Relays", ["Relay", "State"], "None yet. Host one with `moot up --listen HOST:PORT`, or run `moot relay serve` on a server.",
    (/** @type {Api.federation.RelayStatus} */ relay) => relay.url,
    (relay) => [[place(relay.url), relay.host && h("small", null, `on ${relay.host}`)], mark(relayState(relay), relay.error)]);
  /** A ping may change its member's path, and so its row, which must not take the time with it. @type {Record<string, HTMLElement>} */
  const pingers = {};
  const members = table("Other members", ["Member", "Path", "Version", "Round trip"], "Nobody else yet. On a keeper, `moot invite` prints a ticket for `moot join`.",
    (/** @type {Api.federation.Peer} */ peer) => peer.node,
    (peer) => [[peer.name, peer.root && h("small", null, "keeper")], badge(PATHS[peer.path].toLowerCase(), tones[peer.path]), peer.version ?? "–", pingers[peer.node] ??= pinger(peer.name)]);
  const legend = h("div", { class: "row map-legend" },
    h("span", { class: "direct" }, "direct"), h("span", { class: "relay" }, "through a relay"), h("span", { class: "down" }, "unreachable"),
    h("span", null, "No path: away, or not spoken to lately."));
  fill(root, h("div", { class: "stack" }, h("h1", null, "Federation"), h("div", { class: "federation" },
    h("section", { class: "card stack" }, canvas, legend),
    h("section", { class: "card map-changes" }, h("h2", null, "Changes"), news,
      h("p", { class: "faint" }, prose("None since you opened this page. When a relay fails, its rooms slide to another; `moot room move ROOM` shows how."))),
    h("div", { class: "map-tables" }, h("div", { class: "stack" }, rooms.element, relays.element), h("div", { class: "stack" }, members.element, keepersCard(signal), lossCard(signal))))));

  /** @type {Api.api.Map | undefined} */
  let map;
  let width = 0;
  // A view that has been left has no width, and may still have a load or a frame to come.
  const draw = () => map && (width = canvas.clientWidth) > 0 && drawing.draw(map, width);
  const resized = new ResizeObserver(() => canvas.clientWidth !== width && requestAnimationFrame(draw));
  resized.observe(canvas);
  signal.addEventListener("abort", () => resized.disconnect());

  live(signal, ["root", "member", "revocation", "peer", "relay", "relay-announcement", "room", "mail-room"], async () => {
    const now = await get("/v1/federation/map");
    now.rooms.sort((a, b) => roomName(a).localeCompare(roomName(b)));
    for (const { text, tone } of map ? changes(map, now) : []) {
      news.prepend(h("li", { class: tone }, h("time", null, new Date().toLocaleTimeString()), " ", text));
      news.children[keptChanges]?.remove();
    }
    map = now;
    legend.hidden = !now.peers.length && !now.relays.length;
    draw();
    rooms.show(now.rooms.map((room) => ({ room, host: nodeName(now, room.host) })));
    relays.show(now.relays);
    members.show(now.peers);
  });
}
