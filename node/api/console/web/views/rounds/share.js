// Posts an answer and its bundle to a standing room.

import { Refusal, get, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { action, problem } from "../../lib/ui.js";

/** @param {string} query */
export function sharing(query) {
  const room = h("select", { "aria-label": "Room" });
  const outcome = h("p", { role: "status" });
  const key = crypto.randomUUID(); // a second click posts no second message
  const send = action("Post", async () => {
    if (!room.value) throw new Refusal({ code: "empty", message: "you are in no room", next: "create one in Rooms" });
    /** @param {string[]} allow_secrets */
    const share = (allow_secrets) => post(`/v1/corpus/rounds/${query}/share`, { room: room.value, idempotency_key: key, allow_secrets });
    const sent = await share([]).catch((error) => (error.code === "holds-secret" ? (confirm(`Post it? ${error.message}.`) ? share(["answer"]) : undefined) : Promise.reject(error)));
    fill(outcome, sent && ["Sent to ", h("a", { href: `#/rooms/${encodeURIComponent(room.value)}` }, room.selectedOptions[0].text), "."]);
  });
  const ontoggle = () => get("/v1/rooms").then(
    ({ rooms }) => fill(room, rooms.filter((r) => !r.read_only).map((r) => h("option", { value: r.id }, `${r.host}/${r.room}`))),
    (error) => fill(outcome, problem(error)));
  return h("details", { ontoggle }, h("summary", null, "Post it to a room"), h("div", { class: "stack" }, h("div", { class: "row" }, room, send), outcome));
}
