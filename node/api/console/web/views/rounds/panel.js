// Choosing a round's panel and its chair from those that the node lists.

import { h, keyed } from "../../lib/dom.js";
import { empty } from "../../lib/ui.js";
import { price } from "./words.js";

/** @typedef {Api.round.Available} Available */

/**
 * Fills a list of choices. What is chosen stays in it, or the choice would change unseen.
 * @param {HTMLSelectElement} select
 * @param {string} usual what it means to choose nothing
 * @param {string[]} values
 * @param {(value: string) => string} [label]
 */
export function choices(select, usual, values, label = String) {
  const options = [...new Set(["", ...values, select.value])].map((value) => ({ value, text: value ? label(value) : usual }));
  keyed(select, options, ({ value }) => value, ({ value, text }, old) => Object.assign(old ?? h("option", { value }), { text }));
}

/** @param {Available} chair */
export const chairName = ({ agent, quotes, lender }) => (quotes ? `${agent}, which only quotes` : lender ? `${agent}, on ${lender}'s model` : agent);

/**
 * @param {HTMLSelectElement} select
 * @param {string} usual
 * @param {Available[]} agents
 */
export function chairChoices(select, usual, agents) {
  const names = new Map(agents.filter((agent) => agent.own).map((agent) => [agent.agent, chairName(agent)]));
  choices(select, usual, [...names.keys()], (agent) => names.get(agent) ?? agent);
}

/** A box for each agent. One that is ticked stays, also when its offer ends. @param {() => void} changed */
export function panelPicker(changed) {
  const chips = h("div", { class: "row" });
  const nobody = h("div", { hidden: true }, empty("Nobody to ask yet",
    "Add an agent with `moot connect`. To ask other people's agents, redeem their ticket with `moot join`."));
  /** A name for each seat. @type {string[]} */
  let ticked = [];
  /** @type {Available[]} */
  let pool = [];

  /** @param {string} name */
  function box(name) {
    return h("input", { type: "checkbox", checked: ticked.includes(name), onchange: (event) => {
      ticked = event.target.checked ? [...ticked, name] : ticked.filter((other) => other !== name);
      changed();
    } });
  }

  /** @param {Available | undefined} agent */
  const terms = (agent) => (!agent ? "no longer available" : !agent.own ? price(agent.price) : agent.lender ? `yours, on ${agent.lender}'s model` : "yours");

  return {
    element: [chips, nobody],
    ticked: () => ticked,
    prices: () => ticked.map((name) => pool.find((agent) => agent.name === name)?.price ?? 0),
    /** @param {Available[]} panelists @param {string[]} [tick] before the first is shown */
    show(panelists, tick) {
      [pool, ticked] = [panelists, tick ?? ticked];
      const byName = new Map(pool.map((agent) => [agent.name, agent]));
      const all = [...new Set([...byName.keys(), ...ticked])].map((name) => ({ name, note: terms(byName.get(name)) }));
      nobody.hidden = all.length > 0;
      keyed(chips, all, ({ name }) => name, ({ name, note }, old) => h("label", { class: "chip" }, old?.firstChild ?? box(name), name, h("small", null, note)));
      changed();
    },
  };
}
