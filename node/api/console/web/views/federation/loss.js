// What the loss of one machine would take with it, as `moot doctor` says it.

import { get, live } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { capital, prose } from "../../lib/ui.js";

/** @param {AbortSignal} signal */
export function lossCard(signal) {
  const list = h("ul");
  const none = h("p", { class: "faint", hidden: true }, "None that this node knows of.");
  let shown = "";
  const refresh = live(signal, ["root", "member", "revocation", "relay", "mail-room"], async () => {
    const notes = (await get("/v1/doctor/loss")).checks.filter((finding) => finding.verdict !== "ok");
    const now = JSON.stringify(notes);
    if (now === shown) return; // a command may be selected
    shown = now;
    fill(list, notes.map(({ message, next }) => h("li", null, h("p", null, capital(message), "."), h("p", { class: "faint" }, prose(capital(next ?? "")), "."))));
    none.hidden = notes.length > 0;
  });
  // A backup is taken in a terminal, and the node hears nothing of it.
  addEventListener("focus", refresh, { signal });
  return h("section", { class: "card map-loss", "aria-label": "Single points of loss" }, h("h2", null, "Single points of loss"), list, none);
}
