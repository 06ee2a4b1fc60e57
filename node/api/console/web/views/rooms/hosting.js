// Who hosts a room, who would next, and the ways to change that.

import { del, post } from "../../lib/api.js";
import { nameField } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action, badge } from "../../lib/ui.js";

/**
 * @param {string} room its id
 * @param {string} self this node's name
 */
export function hosting(room, self) {
  const id = encodeURIComponent(room);
  let host = "";
  const choices = h("datalist", { id: "room-hosts" });
  const node = nameField("Member whose node is asked", "bo", choices);
  /** @type {(label: string, send: (name: string) => Promise<unknown>) => HTMLElement} */
  const ask = (label, send) => action(label, async () => {
    await send(node.value.trim());
    node.value = "";
  });
  const asking = h("div", { class: "row" }, node,
    ask("Ask to stand by", (name) => post(`/v1/rooms/${id}/standby`, { name })), ask("Ask to take over", (name) => post(`/v1/rooms/${id}/transfer`, { name })));
  const state = h("span", { class: "row" });
  const clear = action("Clear standby", () => del(`/v1/rooms/${id}/standby`), "quiet");
  const keep = action("Call off the move", () => post(`/v1/rooms/${id}/transfer`, { name: host }), "quiet");
  const adopt = action("Adopt", () => confirm(`Host this room here, since ${host} is lost?`) && post(`/v1/rooms/${id}/adopt`));
  const element = h("div", { class: "room-hosting stack", role: "group", "aria-label": "Hosting" }, h("div", { class: "row" }, state, clear, keep, adopt), asking, choices);

  return {
    element,
    /** @type {(now: Api.mailbox.Room, people: string[]) => void} */
    update(now, people) {
      host = now.host;
      const manages = Boolean(now.manages) && !now.read_only && !now.waiting;
      fill(choices, [self, ...people].filter((name) => name !== host).map((value) => h("option", { value })));
      fill(state, h("span", null, `Host: ${host}. Standby: ${now.standby ?? "none"}.`),
        now.standby_asked && badge(`${now.standby_asked} is asked to stand by`, "warn"),
        now.yet_to_follow && badge(`yet to follow: ${now.yet_to_follow.join(", ")}`, "warn"));
      asking.hidden = !manages;
      clear.hidden = !manages || !(now.standby ?? now.standby_asked);
      keep.hidden = !manages || !now.moving_to;
      adopt.hidden = !now.adoptable;
    },
  };
}
