// The form that changes an agent's settings. It sends only what was edited.

import { patch } from "../../lib/api.js";
import { form } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action } from "../../lib/ui.js";

/** @typedef {NonNullable<Api.agent.Change["clear"]>[number]} Setting */
/** How a setting is typed: as text, as a list, as yes or no, or as a number that the node counts so many times finer. @typedef {"text" | "list" | "yes" | number} Kind */

const dollars = 1e6, minutes = 60_000;

/** @type {[Setting, string, Kind][]} */
const settings = [
  ["display", "Display name", "text"],
  ["tags", "Tags", "list"],
  ["runtime.model", "Model", "text"],
  ["runtime.effort", "Effort", "text"],
  ["runtime.tools.unconfined", "Tools outside the sandbox", "yes"],
  ["budget.reply_tokens", "Tokens a reply", 1],
  ["budget.timeout_ms", "Minutes a call", minutes],
  ["price.input_micros", "$ per million tokens in", dollars],
  ["price.output_micros", "$ per million tokens out", dollars],
];
for (const [scope, each] of /** @type {const} */ ([["day", "a day"], ["peer", "a member and day"], ["round", "a round"]])) {
  settings.push([`budget.${scope}.calls`, `Calls ${each}`, 1], [`budget.${scope}.tokens`, `Tokens ${each}`, 1],
    [`budget.${scope}.cost_micros`, `Dollars ${each}`, dollars], [`budget.${scope}.time_ms`, `Minutes ${each}`, minutes]);
}
settings.push(["budget.concurrent", "Calls at once", 1], ["instructions", "Instructions", "text"]);

/** @type {(profile: Api.agent.Profile, setting: Setting, kind: Kind) => string} */
function shown(profile, setting, kind) {
  const value = setting.split(".").reduce((group, name) => group && Reflect.get(group, name), /** @type {object | undefined} */ (profile));
  if (value === undefined) return "";
  if (kind === "yes") return "yes";
  return typeof kind === "number" ? String(Number((Number(value) / kind).toFixed(6))) : [value].flat().join(", ");
}

/** @type {(typed: string, label: string, kind: Kind) => string | string[] | number | true} */
function parsed(typed, label, kind) {
  if (kind === "text") return typed;
  if (kind === "yes") {
    if (typed.toLowerCase() === "yes") return true;
    throw new Error(`${label}: type yes to let it read all your files and the node's keys, or nothing to keep it in`);
  }
  if (kind === "list") return typed.split(/[\s,]+/).filter(Boolean);
  // A comma may group thousands or start decimals, so it is not taken.
  const number = (kind === 1 ? /^\d+$/ : /^\d*\.?\d+$/).test(typed) ? Math.round(Number(typed) * kind) : 0;
  if (!Number.isSafeInteger(number) || number < 1) throw new Error(`${label}: give a number above zero, such as ${kind === 1 ? "20" : "2.5"}, or nothing for the default`);
  return number;
}

/** @type {(group: object, path: string[], value: unknown) => void} */
function place(group, [name, ...rest], value) {
  if (!rest.length) return void Reflect.set(group, name, value);
  if (!(name in group)) Reflect.set(group, name, {});
  place(Reflect.get(group, name), rest, value);
}

/** @param {string} name */
export function settingsEditor(name) {
  const fields = settings.map(([setting, label, kind]) => {
    const input = setting === "instructions" ? h("textarea", { rows: 3 })
      : h("input", { autocomplete: "off", autocapitalize: "none", inputmode: typeof kind === "number" ? "decimal" : "text" });
    input.placeholder = "default";
    return { setting, label, kind, input, stored: "" };
  });
  const status = h("small", { role: "status" });
  const save = action("Save settings", async () => {
    const edited = fields.filter(({ input, stored }) => input.value !== stored);
    /** @type {Api.agent.Change} */
    const change = { name, clear: edited.filter(({ input }) => !input.value.trim()).map(({ setting }) => setting) };
    fill(status, "");
    for (const { setting, label, kind, input } of edited) {
      if (input.value.trim()) place(change, setting.split("."), parsed(input.value.trim(), label, kind));
    }
    const { profile } = await patch("/v1/agents", change).catch((error) => {
      const label = fields.find(({ setting }) => setting === error.field)?.label;
      if (label) error.message = `${label}: ${error.problem}`;
      if (label) error.next = "";
      throw error;
    });
    for (const field of edited) field.stored = field.input.value;
    update(profile);
    fill(status, "Saved.");
  });
  const element = h("details", { class: "agent-settings" }, h("summary", null, "Settings"),
    form(fields.map(({ label, input }) => h("label", { class: "field" }, h("small", null, label), input)), save), status);

  /** Keeps what is typed and not yet saved. @param {Api.agent.Profile} profile */
  function update(profile) {
    for (const field of fields) {
      const now = shown(profile, field.setting, field.kind);
      if (field.input.value === field.stored) {
        field.input.value = now;
        field.stored = field.input.value; // a text area has its own line ends
      } else field.stored = now;
    }
  }
  return { element, update };
}
