// One room: who is in it, its history, and the place to write.

import { del, get, post } from "../../lib/api.js";
import { form, nameField } from "../../lib/controls.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { reading } from "../../lib/read.js";
import { action, badge, prose } from "../../lib/ui.js";
import { composer } from "./composer.js";
import { history } from "./history.js";
import { hosting } from "./hosting.js";

/** @type {Api.mailbox.Member} */
const everyone = { name: "all", display: "everyone in the room", agent: false, enabled: true, node: "", participant: "" };

/** @type {(room: string, member: Api.mailbox.Member, removable: boolean) => HTMLElement} */
function seat(room, { name, display, agent, enabled, invited }, removable) {
  const remove = action("×", () => confirm(`Remove ${name} from the room?`) && del(`/v1/rooms/${encodeURIComponent(room)}/members`, { name }), "quiet");
  remove.ariaLabel = remove.title = `Remove ${name}`;
  return h("li", { class: "row" }, h("strong", null, name), display && h("bdi", { class: "faint" }, display),
    agent && badge("agent"), invited ? badge("its owner has yet to approve", "warn") : !enabled && badge("disabled", "warn"), removable && remove);
}

/**
 * Fills the pane with a room.
 * @param {HTMLElement} pane
 * @param {Api.mailbox.Room} room
 * @param {string} self this node's name
 * @param {number} sought the number of an entry to show, or 0 for the end
 * @param {AbortSignal} signal
 */
export function chat(pane, room, self, sought, signal) {
  const id = encodeURIComponent(room.id);
  const closed = new AbortController();
  const shown = AbortSignal.any([signal, closed.signal]);
  const aftermath = h("p", { class: "room-notice", role: "status" });
  const log = history(room, {
    room: room.id, self, reply: (entry) => writing.reply(entry, self),
    retracted({ message, beyond }) {
      fill(aftermath, "Retracted. ", beyond, " ", h("button", { type: "button", class: "quiet", onclick: () => fill(aftermath) }, "Close"));
      log.retracted(message);
    },
  }, sought, shown);
  /** @type {ReturnType<typeof composer>} */
  const writing = composer(room.id, () => [...room.roster.filter((m) => !m.invited && m.name !== self), everyone], log.toEnd, shown);
  if (log.reachesEnd) reading(shown, () => room.id);
  /** @type {string[]} */
  let people = [];

  const choices = h("datalist", { id: "room-candidates" });
  const newcomer = nameField("Member to add", "bo, or bo/reviewer", choices);
  newcomer.addEventListener("focus", async () => {
    const { agents } = await get("/v1/agents").catch(() => ({ agents: [] })); // a name can still be typed
    const names = [...agents.map((a) => `${self}/${a.profile.name}`), ...people];
    fill(choices, names.filter((name) => !room.roster.some((m) => m.name === name)).map((value) => h("option", { value })));
  });
  const add = action("Add", async () => {
    await post(`/v1/rooms/${id}/members`, { name: newcomer.value.trim() });
    newcomer.value = "";
  });
  const adding = form(newcomer, add);
  const roster = h("ul", { "aria-label": "Members" });
  const hosts = hosting(room.id, self);
  const members = h("div", { class: "room-members stack", hidden: room.roster.length > 1 }, roster, adding, choices, hosts.element);
  const toggle = h("button", { type: "button", "aria-expanded": String(!members.hidden) });
  toggle.addEventListener("click", () => (toggle.ariaExpanded = String(!(members.hidden = !members.hidden))));
  const place = h("small", { class: "grow" });
  const notice = h("p", { class: "room-notice", role: "status" });
  fill(pane,
    h("header", { class: "row" }, h("a", { class: "to-picks", href: "#/rooms" }, "‹ Rooms"), h("h2", null, room.room), place, toggle),
    members, notice, aftermath, log.element, writing.unsent, writing.element);

  return {
    id: room.id,
    close: () => closed.abort(),
    /** @type {(now: Api.mailbox.Room, peers: Api.federation.Peer[]) => void} */
    update(now, peers) {
      room = now;
      people = peers.map((peer) => peer.name);
      fill(place, `on ${room.host}`, room.moving_to && ` · moving to ${room.moving_to}`, room.epoch > 0 && ` · epoch ${room.epoch}`);
      hosts.update(room, people);
      fill(toggle, `Members · ${room.members.length}`);
      const seats = room.roster.map((member) => ({ member, removable: !room.read_only && (Boolean(room.manages) || member.name.split("/")[0] === self) }));
      keyed(roster, seats, ({ member }) => member.name, ({ member, removable }) => seat(room.id, member, removable));
      pane.classList.toggle("read-only", (writing.element.hidden = adding.hidden = Boolean(room.read_only)));
      if (notice.textContent !== (room.notice ?? "").replaceAll("`", "")) fill(notice, room.notice && prose(room.notice));
    },
  };
}
