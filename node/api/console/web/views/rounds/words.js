// How a round's facts are put to its requester.

import { badge } from "../../lib/ui.js";

/** @type {Record<string, [words: string, tone?: string]>} */
const states = {
  bidding: ["Collecting bids", "accent"],
  selecting: ["Seating the panel", "accent"],
  confirming: ["Confirm the panel", "warn"],
  deliberating: ["Deliberating", "accent"],
  stalled: ["Stalled", "bad"],
  draft: ["Draft to review", "warn"],
  published: ["Published", "good"],
  settled: ["Published", "good"],
  satisfied: ["Published", "good"],
  cancelled: ["Cancelled"],
  failed: ["Failed", "bad"],
};

/** @param {string} state */
export const stateBadge = (state) => badge(...(states[state] ?? [state]));

/** Whether nothing more will be said in a round. @param {Api.round.View} round */
export const over = (round) => round.published || round.state === "cancelled" || round.state === "failed";

/** As much of an id as anyone need type. @param {string} query */
export const shortID = (query) => query.replace("query:", "").slice(0, 10);

/** @param {string} query */
export const address = (query) => `#/rounds/${shortID(query)}`;

/** @param {{ provider: string, agent: string }} who */
export const speaker = ({ provider, agent }) => (agent ? `${provider}/${agent}` : provider);

/** @param {number} n @param {string} noun */
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

/** Credits say nothing of what the agent's model costs its owner. @param {number} credits */
export const price = (credits) => (credits ? count(credits, "credit") : "no credits");

/** @param {number} micros */
export const dollars = (micros) => `$${(micros / 1e6).toFixed(micros > 0 && micros < 100 ? 6 : micros > 0 && micros < 1e6 ? 4 : 2)}`;

/** Calls, tokens and dollars, as far as they are known. @param {Api.corpus.Spent} s */
export const spent = (s) => [
  count(s.calls, "call"),
  s.tokens ? `${s.uncounted ? "over " : ""}${s.tokens.toLocaleString("en")} tokens` : s.uncounted && "tokens unknown",
  s.cost_micros ? `${s.unpriced ? "at least " : ""}${dollars(s.cost_micros)}` : s.unpriced && "cost unknown",
].filter(Boolean).join(", ");

/** Asks before a draft is rejected, wherever that is done. */
export const confirmRejection = () => confirm("Reject this draft? That cancels the round.");

/** @param {number} index */
export const letter = (index) => String.fromCharCode(65 + index);
