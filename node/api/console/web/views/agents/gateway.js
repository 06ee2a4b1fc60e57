// The gateway: where other programs reach the panel, and the models that members lend.

import { get, live, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { action, badge, problem } from "../../lib/ui.js";

/** @param {AbortSignal} signal */
export function gatewayCard(signal) {
  const element = h("section", { class: "card stack gateway", "aria-label": "Gateway" });
  let shown = "";
  live(signal, ["gateway", "offer", "agent"], async () => {
    const g = await get("/v1/gateway");
    if (shown === (shown = JSON.stringify(g))) return;
    /** @type {(label: string, change: Api.gateway.Change, tone?: string) => HTMLElement} */
    const set = (label, change, tone) => action(label, () => post("/v1/gateway", change), tone);
    fill(element,
      h("div", { class: "row" }, h("h2", { class: "grow" }, "Gateway"),
        g.on ? [action("Copy key", () => navigator.clipboard.writeText(g.key)), set("New key", { rotate: true }), set("Turn off", { off: true }, "danger")] : set("Turn on", {}, "primary")),
      g.problem && problem({ message: g.problem }),
      g.on ? h("p", null, "Point a client of OpenAI's API at ", h("code", { class: "address" }, g.url), ", or one of Anthropic's at the same without /v1.")
        : h("p", null, "Use these models from any client of OpenAI's or Anthropic's API on this machine."),
      h("div", { class: "row" }, g.models.map((model) => badge(model.name, model.own ? undefined : "accent"))));
  });
  return element;
}
