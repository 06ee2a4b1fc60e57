// The node words a next step for the command line. Here it names what is on the page.

import { Refusal } from "../../lib/api.js";

export const secretCode = "holds-secret";

/** By a refusal's code and field, or its code alone. @type {Record<string, string>} */
const steps = {
  [secretCode]: "take it out; or, if they may have it, tick its box in the form and ask again",
  "bad-method": "choose another Method in the form",
  "bad-method choices": "write each on a line of its own under Choices",
  "change-withheld": "take the secret out of the change, and ask again",
  "no-bids": "see in Federation who can be reached, and ask again, or tick other agents under Panel",
  "no-bids max_price": "ask again, and tick the agent under Panel, which seats it at its price; or raise Highest price",
  "no-providers": "tick an agent under Panel, or choose another Topic; if none is listed, add one with `moot connect`",
  "no-quorum": "ask again, with a lower number under Fewest answers, or with other agents ticked under Panel",
  "no-turns": "ask again with other agents ticked under Panel; Agents says what is wrong with one of your own",
  "not-found": "pick one from the list of rounds",
  "over-limit": "shorten it; a question takes long material with Attach files",
  "over-limit text": "approve the draft, then press Ask a follow-up",
  "round-closed": "start another with New question",
  "stale-draft": "read the new draft, then approve it",
  "unknown-panelist": "untick it under Panel",
  "unknown-range": "name the base under Range, such as develop",
  "unknown-topic": "choose another Topic",
};

/** @param {{ code: string, message: string, next: string, field?: string }} refused */
export function onPage(refused) {
  const { code, field, message, next } = refused;
  const flags = /(^|\s)--[a-z]/.test(next);
  if (!flags && !next?.includes("`moot ")) return refused;
  // What the page has no control for is said to be elsewhere.
  const step = steps[`${code} ${field}`] ?? steps[code] ?? (flags && !next.includes("`git ") ? `on the command line: ${next}` : next);
  return new Refusal({ code, message, next: step });
}

/** For the catch of a request. @param {Refusal} refused @returns {never} */
export function advise(refused) {
  throw onPage(refused);
}
