// This node's agents: what each may spend, has spent, and is offered for.

import { get, live, post } from "../lib/api.js";
import { fill, h, keyed } from "../lib/dom.js";
import { action, badge, capital, empty, when } from "../lib/ui.js";
import { command } from "./agents/commands.js";
import { gatewayCard } from "./agents/gateway.js";
import { offerEditor } from "./agents/offer.js";
import { settingsEditor } from "./agents/settings.js";

const dayMS = 86_400_000;
const count = new Intl.NumberFormat("en-US", { notation: "compact", maximumFractionDigits: 1 });

/** @type {[keyof Api.agent.Amount, string, (n: number) => string][]} */
const units = [
  ["calls", "Calls", (n) => n.toLocaleString()],
  ["tokens", "Tokens", count.format],
  ["cost_micros", "Cost", (n) => (n > 0 && n < 10_000 ? "<$0.01" : `$${(n / 1e6).toFixed(2)}`)],
  ["time_ms", "Time", (n) => (n < 60_000 ? `${count.format(n / 1000)} s` : n < 7_200_000 ? `${count.format(n / 60_000)} min` : `${count.format(n / 3_600_000)} h`)],
];

/** @param {Api.agent.Amount} [amount] */
const inWords = (amount) => units.map(([unit, , format]) => format(amount?.[unit] ?? 0) + (unit === "calls" || unit === "tokens" ? ` ${amount?.[unit] === 1 ? unit.slice(0, -1) : unit}` : "")).join(" · ");

/** @param {Api.agent.Report} report */
function stateOf({ state, used, profile, held }) {
  if (state !== "running") return state === "suspended" ? badge("disabled", "warn") : badge("stopped", "bad");
  return held === "everyone" || units.some(([unit]) => (used[unit] ?? 0) >= (profile.budget?.day?.[unit] ?? Infinity)) ? badge("budget spent", "bad") : badge("enabled", "good");
}

/** @param {Api.agent.Report} report */
function meters({ used: today, profile }) {
  return units.map(([unit, label, format]) => {
    const used = today[unit] ?? 0, most = profile.budget?.day?.[unit] ?? 0;
    return h("label", null, h("small", null, `${label} today`),
      h("span", null, h("strong", null, format(used)), h("small", null, ` of ${format(most)}`)),
      h("progress", { value: used, max: most, class: used >= most ? "bad" : used >= 0.8 * most && "warn" }));
  });
}

/** The node's advice names a command, where this page has a form. @param {string} advice */
const limitOnPage = (advice) => capital(advice.replace(/with `moot agent set [^`]*`/, "under Settings"));

/** An offer is null if there is none, and missing until that is known. @typedef {{ report: Api.agent.Report, offer?: Api.catalog.OwnOffer | null, names: Record<string, string>, commands: Api.profile.Profile[] }} Facts */

/** How each card takes new facts. It is never made anew, or a form would lose what is typed in it. @type {WeakMap<Element, (facts: Facts) => void>} */
const updates = new WeakMap();

/** @param {string} name */
function card(name) {
  let running = false;
  const title = h("div", { class: "row grow" });
  const toggle = action("", () => (running ? post(`/v1/agents/${name}/suspend`) : post(`/v1/agents/${name}/resume`)));
  const about = h("small");
  const today = h("div", { class: "agent-meters" });
  const limits = h("dl");
  const risk = h("p", null, "This agent has its own tools, which moot cannot limit, and one memory for everyone who writes to it. An offer lends both.");
  const failure = h("p", { class: "agent-failure" });
  const toolless = h("p", { class: "agent-failure" }, "Its model or server takes no tools, so in rooms it answers without moot's.");
  const relogin = action("Accept the present login", () => post(`/v1/agents/${name}/relogin`));
  const runs = h("div", { class: "stack" });
  const editor = offerEditor(name);
  const settings = settingsEditor(name);
  const element = h("article", { class: "card stack agent-card", "aria-label": name },
    h("header", { class: "row" }, title, toggle), about, today, limits, failure, relogin, toolless, risk, runs, settings.element, editor.element);
  updates.set(element, ({ report, offer, names, commands }) => {
    const { profile, last_failure: failed } = report;
    running = report.state === "running";
    fill(title, h("h2", null, name), profile.display && h("bdi", { class: "faint" }, profile.display), stateOf(report));
    fill(toggle, running ? "Disable" : "Enable").hidden = report.state === "stopped";
    fill(about, [profile.runtime?.runtime, profile.runtime?.model, profile.runtime?.tools?.folder, profile.runtime?.tools?.unconfined && "unconfined", profile.classifier && "classifier", profile.parent && `draws on ${profile.parent}`, ...(profile.tags ?? [])].filter(Boolean).join(" · "));
    fill(today, meters(report));
    /** @type {[string, Api.agent.Amount | undefined][]} */
    const rows = [["Limit per round", profile.budget?.round], ["Per member and day", profile.budget?.peer]];
    for (const { peer, used } of report.peers) rows.push([`Today for ${names[peer] ?? "a former member"}`, used]);
    if (report.reserved.calls) rows.push(["Reserved for running calls", report.reserved]);
    fill(limits, rows.map(([label, amount]) => [h("dt", null, label), h("dd", null, inWords(amount))]));
    toolless.hidden = !report.without_tools;
    fill(failure, failed && ["Last failure, ", when(failed.at), `: ${failed.detail || failed.reason}`, failed.limit && `\n${limitOnPage(failed.limit)}`]).hidden = !failed;
    relogin.hidden = failed?.code !== "login-changed";
    keyed(runs, commands, (c) => c.name, command);
    runs.hidden = !commands.length;
    settings.update(profile);
    settings.element.hidden = report.state === "stopped";
    risk.hidden = profile.runtime?.runtime !== "lingtai";
    editor.element.hidden = offer === undefined || Boolean(profile.classifier);
    editor.update(offer ?? undefined, report.state === "stopped");
  });
  return element;
}

/**
 * @param {HTMLElement} root
 * @param {string[]} _args
 * @param {AbortSignal} signal
 */
export function mount(root, _args, signal) {
  const list = h("div", { class: "agent-cards" });
  const topics = h("datalist", { id: "agent-topics" });
  const renewOwn = action("Renew for me", () => post("/v1/budget-renewal", {}));
  const heldWords = h("p", { class: "grow" });
  const restored = h("div", { class: "card row", hidden: true }, heldWords, renewOwn, action("Renew for everyone", () => post("/v1/budget-renewal", { peers: true })));
  const nothing = h("div", { class: "card", hidden: true },
    empty("No agents yet", "Add one in a terminal: `moot agent add librarian --runtime notes --notes DIR` needs no model. It will appear here, ready to be offered."));
  fill(root, h("div", { class: "stack" }, h("h1", null, "Agents"), restored, nothing, list, gatewayCard(signal), topics));

  /** @type {Api.agent.Report[] | undefined} */
  let reports;
  /** @type {Api.catalog.OwnOffer[] | undefined} */
  let offers;
  /** @type {Record<string, string>} */
  let names = {};
  /** @type {Api.profile.Profile[]} */
  let profiles = [];
  function draw() {
    if (!reports) return;
    nothing.hidden = reports.length > 0;
    const held = reports.find((report) => report.held)?.held;
    restored.hidden = !held;
    renewOwn.hidden = held !== "everyone";
    fill(heldWords, `This node was restored from a backup, so ${held === "peers" ? "other members' shares of " : ""}today's budgets count as spent until 00:00 UTC.`);
    const all = reports.map((report) => ({ report, offer: offers && (offers.find((o) => o.participant === report.participant) ?? null), names,
      commands: profiles.filter((p) => p.command && p.agent === report.profile.name) }));
    keyed(list, all, (facts) => facts.report.participant, (facts, old) => {
      const element = old ?? card(facts.report.profile.name);
      updates.get(element)?.(facts);
      return element;
    });
  }

  let midnight = 0;
  signal.addEventListener("abort", () => clearTimeout(midnight));
  const refresh = live(signal, ["agent", "agent-spend", "agent-hold", "agent-trace", "member"], async () => {
    const [{ agents }, { peers }] = await Promise.all([get("/v1/agents"), get("/v1/status")]);
    const shown = await Promise.all(agents.map(({ profile }) => get(`/v1/agents/${profile.name}`).catch((error) => {
      if (error.code !== "unknown-agent") throw error;
      return []; // it was removed just now
    })));
    reports = shown.flat();
    names = Object.fromEntries(peers.map((peer) => [peer.node, peer.name]));
    draw();
    // Nothing announces the new day, which starts every budget afresh.
    clearTimeout(midnight);
    midnight = setTimeout(() => refresh(), dayMS - (Date.now() % dayMS) + 1000);
  });
  live(signal, ["workbench-profile"], async () => {
    ({ profiles } = await get("/v1/profiles"));
    draw();
  });
  live(signal, ["offer", "member", "link-outbox"], async () => {
    ({ offers } = await get("/v1/catalog/own-offers"));
    draw();
  });
  // This asks the directory, so the rest does not wait for it.
  live(signal, ["taxonomy"], async () => fill(topics, (await get("/v1/catalog/topics")).topics.map(({ term }) => h("option", { value: term }))));
}
