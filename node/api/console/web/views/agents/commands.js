// The commands that an agent may propose to run, and whether each runs in the sandbox.

import { get, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { action, badge } from "../../lib/ui.js";

/** @param {Api.profile.Profile} profile */
export function command({ agent, name, command, unconfined }) {
  const toggle = action(unconfined ? "Keep it in the sandbox" : "Let it read all your files and the node's keys", async () => {
    // Putting a profile back would also bring back one that was changed or taken away meanwhile.
    const now = (await get("/v1/profiles")).profiles.find((p) => p.agent === agent && p.name === name);
    if (!now || JSON.stringify(now.command) !== JSON.stringify(command)) throw new Error("the profile has changed; reload the page");
    await post("/v1/profiles", { ...now, unconfined: !unconfined });
  }, unconfined ? undefined : "danger");
  return h("div", { class: "row", role: "group", "aria-label": `Command ${name}` },
    h("strong", null, name), h("code", { class: "grow" }, command?.join(" ")), unconfined ? badge("unconfined", "bad") : badge("in the sandbox", "good"), toggle);
}
