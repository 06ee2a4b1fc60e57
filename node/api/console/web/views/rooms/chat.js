// One room: who is in it, its history, and the place to write.

import { get, post } from "../../lib/api.js";
import { form, nameField } from "../../lib/controls.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { action, badge } from "../../lib/ui.js";
import { composer } from "./composer.js";
import { history } from "./history.js";

/** @param {Api.mailbox.Member} member */
function seat({ name, display, agent, enabled, invited }) {
  return h("li", { class: "row" }, h("strong", null, name), display && h("bdi", { class: "faint" }, display),
    agent && badge("agent"), invited ? badge("its owner has yet to approve", "warn") : !enabled && badge("disabled", "warn"));
}

/**
 * Fills the pane with a room.
 * @param {HTMLElement} pane
 * @param {Api.mailbox.Room} room
 * @param {string} self this node's name
 * @param {AbortSignal} signal
 */
export function chat(pane, room, self, signal) {
  const id = encodeURIComponent(room.id);
  const closed = new AbortController();
  const log = history(room, self, AbortSignal.any([signal, closed.signal]));
  const writing = composer(room.id, () => room.roster.filter((m) => !m.invited && m.name !== self), log.queued);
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
  const roster = h("ul", { "aria-label": "Members" });
  const members = h("div", { class: "room-members stack", hidden: room.roster.length > 1 }, roster, form(newcomer, add), choices);
  const toggle = h("button", { type: "button", "aria-expanded": String(!members.hidden) });
  toggle.addEventListener("click", () => (toggle.ariaExpanded = String(!(members.hidden = !members.hidden))));
  const place = h("small", { class: "grow" });
  const notice = h("p", { class: "room-notice", role: "status" });
  fill(pane,
    h("header", { class: "row" }, h("a", { class: "to-picks", href: "#/rooms" }, "‹ Rooms"), h("h2", null, room.room), place, toggle),
    members, notice, log.element, writing);

  return {
    id: room.id,
    close: () => closed.abort(),
    /** @type {(now: Api.mailbox.Room, peers: Api.federation.Peer[]) => void} */
    update(now, peers) {
      room = now;
      people = peers.map((peer) => peer.name);
      fill(place, `on ${room.host}`, room.epoch > 0 && ` · epoch ${room.epoch}`);
      fill(toggle, `Members · ${room.members.length}`);
      keyed(roster, room.roster, (m) => m.name, seat);
      const news = room.waiting ? `${room.host} has yet to approve hosting this room, in their inbox.`
        : room.trouble ? `This history may be behind its host, ${room.host}: ${room.trouble}. What you send is queued.` : "";
      if (notice.textContent !== news) fill(notice, news);
    },
  };
}
