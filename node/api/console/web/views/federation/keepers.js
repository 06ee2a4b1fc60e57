// Who the keepers are, what waits for them, and on a keeper the way to change them.

import { del, get, live, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { reading } from "../../lib/read.js";
import { action, prose } from "../../lib/ui.js";

/** @param {Api.federation.Keeping} keeping */
function cover({ keepers, threshold }) {
  if (keepers.length === 1) return "If that machine is lost, nobody can invite, renew or revoke.";
  if (keepers.length === 2) return "Either can change the keepers. That covers the loss of one, but not its theft.";
  return `A change of keepers takes ${threshold} of the ${keepers.length}.`;
}

/** @param {AbortSignal} signal */
export function keepersCard(signal) {
  const list = h("div", { class: "stack" });
  const candidates = h("select", { "aria-label": "Member to make a keeper" });
  const adding = h("div", { hidden: true }, h("div", { class: "row" }, candidates,
    action("Make keeper", () => confirm(`Let ${candidates.value} admit and revoke members, and have a say in who the keepers are?`) && post("/v1/federation/keepers", { name: candidates.value }))));
  /** @param {string} name */
  function remover(name) {
    const button = action("Remove", () => confirm(`Remove ${name} as a keeper? It stays a member.`) && del(`/v1/federation/keepers/${name}`), "danger");
    button.ariaLabel = `Remove ${name} as a keeper`;
    return button;
  }
  reading(signal, (notices) => notices.find((n) => n.place === "federation")?.place);
  let shown = "";
  live(signal, ["root", "member", "revocation", "federation-proposal", "directory-rival"], async () => {
    const [keeping, status] = await Promise.all([get("/v1/federation/keepers"), get("/v1/status")]);
    const others = status.peers.filter((peer) => !peer.root).map((peer) => peer.name);
    const now = JSON.stringify([keeping, status.root, others]);
    if (now === shown) return;
    shown = now;
    fill(list,
      keeping.keepers.map((name) => h("div", null, h("div", { class: "row" }, h("strong", { class: "grow" }, name), status.root && keeping.keepers.length > 1 && remover(name)))),
      h("p", { class: "faint" }, cover(keeping)),
      keeping.pending.map((p) => h("p", { role: "status" }, `Proposed: to ${p.summary}. Approved by ${p.approved.join(", ")}; not yet by ${p.waiting.join(", ")}.`)),
      keeping.conflicts.map((conflict) => h("p", { role: "status" }, prose(conflict))));
    const picked = candidates.value;
    fill(candidates, others.map((name) => h("option", { selected: name === picked }, name)));
    adding.hidden = !status.root || !others.length;
  });
  return h("section", { class: "card stack map-keepers", "aria-label": "Keepers" }, h("h2", null, "Keepers"), list, adding);
}
