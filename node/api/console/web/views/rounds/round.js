// One round, live: its question, what it asks of the requester, its bids and its turns.

import { get, live, post } from "../../lib/api.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { action, badge, markdown, when } from "../../lib/ui.js";
import { advise } from "./advice.js";
import { became } from "./attachments.js";
import { outcome } from "./outcome.js";
import { fixView } from "./patches.js";
import { repositoryView } from "./repository.js";
import { reviewTurn, reviewView } from "./review.js";
import { over, price, shortID, spent, stateBadge } from "./words.js";

/** Why a turn has no text to show, by its standing. @type {Record<string, string>} */
const textless = {
  "in-review": "Written. It awaits its owner's review, which lapses at ",
  away: "Waiting for its node to come back.",
  missed: "This turn never came.",
  fetching: "Signed. The node is fetching its text.",
  gone: "Signed, but its text is gone. It was in memory only, which a restart or the end of the round's time has emptied.",
  "not-kept": "Signed. No transcript was kept, so only its digest remains.",
};

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
export function roundPage(id, signal) {
  const question = h("h1", { class: "question" });
  const facts = h("p", { class: "row faint", role: "status" });
  const cancel = h("div", { class: "row", hidden: true }, action("Cancel the round", async () => {
    if (confirm("Cancel this round? Its turns are lost.")) await post(`/v1/corpus/rounds/${encodeURIComponent(id)}/cancel`);
  }, "danger"));
  const decision = outcome();
  const review = reviewView();
  const fix = fixView();
  const repository = repositoryView();
  const files = section("Attachments", "bids");
  const remarks = section("Your remarks", "bids");
  const drafting = section("The chair is drafting", "turns");
  const bids = section("Bids", "bids");
  const answers = section("Independent answers", "turns");
  const critiques = section("Responses to each other", "turns");

  /** The node forgets a turn's text when the round closes; what is on the page stays. @type {Map<string | undefined, string>} */
  const texts = new Map();

  live(signal, ["round", "round-content", "round-live", "finding", "patch"], async () => {
    const round = await get(`/v1/corpus/rounds/${encodeURIComponent(id)}`).catch(advise);
    if (question.textContent !== round.question) fill(question, round.question).classList.toggle("long", round.question.length > 160);
    keyed(facts, [round.state], String, () => h("span", { class: "row" },
      stateBadge(round.state), h("span", null, `Topic ${round.topic} · ${round.method} · `, when(round.created)), h("code", null, shortID(round.query))));
    cancel.hidden = over(round) || round.state === "draft" || round.state === "confirming";
    decision.show(round);
    fix.show(round);
    repository.show(round);
    for (const { digest, text } of round.turns) if (text) texts.set(digest, text);

    files.show(round.attachments.map((report, i) => ({ name: String(i), report })), ({ report }) =>
      h("div", { class: "card" }, h("strong", null, report.name), became(report)));
    remarks.show((round.remarks ?? []).map((remark, i) => ({ name: String(i), ...remark })), ({ text, drafted }) =>
      h("div", { class: "card" }, h("p", { class: "remark" }, text), !drafted && h("small", null, "Not in a draft yet")));
    bids.show(round.bids.map((bid) => ({ name: bid.name, ...standing(round, bid) })), (bid) =>
      h("div", { class: "card" },
        h("div", { class: "row" }, h("strong", { class: "grow" }, bid.name), badge(bid.words, bid.tone)),
        h("p", { class: "faint" }, bid.note)));

    /** @param {boolean} later */
    const turns = (later) => round.panel.flatMap((seat) => {
      const turn = round.turns.find((turn) => turn.speaker === seat.name && (turn.phase !== "answer") === later);
      if (!turn) return [];
      const text = texts.get(turn.digest);
      let writing = round.writing?.find((writing) => writing.turn === turn.turn);
      if (round.review) writing &&= { ...writing, text: "" }; // half of some JSON
      return [{ name: turn.speaker, about: [seat.alias, turn.choice && `votes ${turn.choice}`, `turn ${turn.turn}`].filter(Boolean).join(" · "), text, missing: text ? "" : textless[turn.standing] ?? "", due: turn.due, writing }];
    });
    drafting.show((round.writing ?? []).filter((writing) => !writing.turn).map((writing) => ({ name: writing.speaker, writing })), ({ name, writing }) =>
      h("div", { class: "card stack turn" }, h("strong", null, name), unfinished(writing)));
    answers.show(turns(false).filter((turn) => !round.fix?.patches.some((patch) => patch.agent === turn.name)), (turn) => turnCard(turn, round.review ? (text) => reviewTurn(text, false) : markdown));
    critiques.show(turns(true), (turn) => turnCard(turn, round.review ? (text) => reviewTurn(text, true) : markdown));
    await review.show(round);
  });

  return h("article", { class: "stack round" }, h("header", { class: "stack" }, question, facts),
    decision.element, review.element, fix.element, repository.element, drafting.element, remarks.element, files.element, bids.element, answers.element, critiques.element, cancel);
}

/**
 * Returns a heading over cards that stand side by side. It is hidden while there are none.
 * @param {string} title
 * @param {string} kind
 */
function section(title, kind) {
  const cards = h("div", { class: kind });
  const element = h("section", { class: "stack", hidden: true, "aria-label": title }, h("h2", null, title), cards);
  return {
    element,
    /** @type {<Item extends { name: string }>(items: Item[], render: (item: Item) => Element) => void} */
    show(items, render) {
      element.hidden = items.length === 0;
      keyed(cards, items, (item) => item.name, render);
    },
  };
}

/**
 * Says where a candidate stands.
 * @param {Api.round.View} round
 * @param {Api.round.BidView} bid
 * @returns {{ words: string, tone?: string, note: string }}
 */
function standing(round, bid) {
  const seat = round.panel.find((seat) => seat.name === bid.name);
  const offered = bid.own ? "Your own" : `Bid: ${price(bid.price)}`;
  if (seat?.outcome === "spare") return { words: "Not needed", note: seat.reason ?? "" };
  if (seat?.reason) return { words: `Dropped out: ${seat.outcome}`, tone: "bad", note: seat.reason };
  if (seat?.away) return { words: "Out of reach", note: "It keeps its seat until its turn is due." };
  if (seat) return { words: "On the panel", tone: "good", note: seat.spent.calls ? `${offered}; ${spent(seat.spent)}` : offered };
  // While bids are open, a candidate that failed may yet be tried again.
  if (bid.reason && round.state !== "bidding") return { words: "Skipped", note: bid.reason };
  if (bid.bid_id && bid.state !== "declined") return { words: "Has bid", tone: "accent", note: offered };
  return { words: "Asked", note: bid.reason ?? "No bid yet" };
}

/**
 * @param {{ name: string, about: string, text?: string, missing: string, due?: string, writing?: Api.round.Writing }} turn
 * @param {(text: string) => HTMLElement} layOut
 */
function turnCard({ name, about, text, missing, due, writing }, layOut) {
  return h("div", { class: "card stack turn" },
    h("div", { class: "row" }, h("strong", { class: "grow" }, name), h("small", null, about)),
    text ? layOut(text) : writing ? unfinished(writing) : h("p", { class: missing ? "faint" : "faint working" }, missing || "Working…", due && [when(due), "."]));
}

/** @param {Api.round.Writing} writing */
function unfinished({ text, written, progress }) {
  const note = h("p", { class: "faint working" }, progress || `Writing… ${written} characters so far`);
  return h("div", { class: "stack" }, text ? markdown(text) : null, note);
}
