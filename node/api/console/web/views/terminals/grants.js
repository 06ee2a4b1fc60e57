// Who may see one of the owner's own terminals, and the means to change that.

import { del, post } from "../../lib/api.js";
import { form, nameField } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action } from "../../lib/ui.js";

/** @param {string} name */
export function grantsEditor(name) {
  const granted = h("small", { role: "status" });
  const member = nameField("Member", "a member of its room");
  const scrollback = h("input", { type: "checkbox" });
  const fields = form([member, h("label", { class: "row" }, scrollback, "With scrollback from now on")], action("Grant for an hour", async () => {
    await post(`/v1/terminals/${name}/grants`, { member: member.value.trim(), scrollback: scrollback.checked });
    fields.reset();
  }));
  fields.append(action("Revoke", async () => {
    await del(`/v1/terminals/${name}/grants`, { name: member.value.trim() });
    fields.reset();
  }, "danger"));
  const element = h("div", { class: "stack", hidden: true }, granted, fields);

  /** @param {Api.sensorium.Terminal} [own] */
  function update(own) {
    element.hidden = !own;
    if (!own) return;
    const viewers = own.viewers.map((v) => v.member + (v.scrollback ? " with scrollback" : "") + (v.member === own.holder ? " (typing)" : v.watching ? " (watching)" : ""));
    fill(granted, own.exit !== undefined && `Exit status ${own.exit}. `, viewers.length ? `Granted to ${viewers.join(", ")}.` : "Nobody else can see it.");
    fields.hidden = !own.room;
  }
  return { element, update };
}
