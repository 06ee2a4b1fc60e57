// Standing rooms: the list, and the room that the address names.

import { get, live, post } from "../lib/api.js";
import { form, nameField, pick } from "../lib/controls.js";
import { fill, h, keyed } from "../lib/dom.js";
import { action, badge, empty } from "../lib/ui.js";
import { chat } from "./rooms/chat.js";
import { outboxOf } from "./rooms/outbox.js";

/** @param {string} id */
const link = (id) => `#/rooms/${encodeURIComponent(id)}`;

/**
 * @param {HTMLElement} root
 * @param {string[]} args a room's id, its name, or its host and name; then perhaps "at" and an entry's number
 * @param {AbortSignal} signal
 */
export function mount(root, args, signal) {
  const sought = args.length > 2 && args.at(-2) === "at" ? Number(args.splice(-2)[1]) || 0 : 0;
  const wanted = args.join("/");
  const name = nameField("Name of a new room", "new-room");
  const create = action("Create", async () => {
    location.hash = link((await post("/v1/rooms", { room: name.value.trim() })).id);
  });
  const list = h("nav", { class: "picks", "aria-label": "Rooms" });
  const pane = h("section", { class: "card room" });
  fill(root, h("div", { class: `split ${wanted ? "picked" : "unpicked"}` },
    h("aside", { class: "stack" }, h("h1", null, "Rooms"), form(name, create), list), pane));

  /** @type {ReturnType<typeof chat> | undefined} */
  let open;
  live(signal, ["mail-room", "mail-purge", "mail-trouble", "room", "member", "relay", "inbox"], async () => {
    const [{ rooms, left }, status] = await Promise.all([get("/v1/rooms"), get("/v1/status")]);
    rooms.push(...left);
    const named = rooms.filter((r) => (open ? r.id === open.id : [r.id, r.room, `${r.host}/${r.room}`].includes(wanted)));
    const room = named.length === 1 ? named[0] : undefined;
    keyed(list, rooms.map((r) => ({ ...r, current: r === room, unsent: Boolean(outboxOf(r.id).failure) })), (r) => r.id, (r) =>
      pick(link(r.id), r.current, r.room, `on ${r.host} · ${r.members.length} ${r.members.length === 1 ? "member" : "members"}`,
        r.unsent ? badge("not sent", "bad") : r.unread ? badge(`${r.unread} unread`, "accent") : r.waiting ? badge("waiting", "warn") : r.read_only && badge("read only")));
    if (room) {
      (open ??= chat(pane, room, status.name, sought, signal)).update(room, status.peers);
      return;
    }
    open?.close();
    open = undefined;
    if (wanted) fill(pane, empty("This node is in no such room", ["It may have been deleted here. ", h("a", { href: "#/rooms" }, "See your rooms"), "."]));
    else if (rooms.length) fill(pane, empty("Pick a room", "Its history, and what became of each message, will show here."));
    else fill(pane, empty("No rooms yet", "A room keeps a conversation between people and agents. Type a name and press Create, then add its members."));
  });
}
