// What a round asks of its requester, or has come to: a panel to confirm, a draft
// to approve, a published answer, a failure.

import { Refusal, get, post, put } from "../../lib/api.js";
import { fill, h, keyed } from "../../lib/dom.js";
import { action, capital, markdown, problem, prose, verbatim } from "../../lib/ui.js";
import { advise, onPage } from "./advice.js";
import { agreement } from "./agreement.js";
import { checkSize, download, picker, read } from "./files.js";
import { chairChoices, chairName } from "./panel.js";
import { readersKeep, repositoryName } from "./repository.js";
import { sharing } from "./share.js";
import { address, confirmRejection, over, shortID } from "./words.js";

/** @typedef {Api.round.View} Round */

/** @param {string} title @param {string} tone @param {...import("../../lib/dom.js").Child} content */
const card = (title, tone, ...content) => h("section", { class: `card stack ${tone}`, "aria-label": title, tabindex: -1 }, h("h2", null, title), content);

/** @param {string} sentence */
const note = (sentence) => h("p", { class: "faint" }, sentence);

export function outcome() {
  const element = h("div", { class: "stack outcome" });
  const remark = h("textarea", { rows: 2, "aria-label": "What should change", placeholder: "What should the chair change?" });
  /** The draft that was last put before the reader. @type {string | undefined} */
  let offered;

  /** @param {Round} round */
  function revision(round) {
    const failed = round.state === "stalled" || Boolean(round.unrevised);
    const chair = h("select");
    const about = h("div", { hidden: !round.chair_quotes });
    async function listChairs() {
      const able = (await get("/v1/corpus/panelists")).panelists.filter((agent) => agent.own && !agent.quotes);
      const [present, others] = [able.find(({ agent }) => agent === round.chair), able.filter(({ agent }) => agent !== round.chair)];
      chairChoices(chair, round.chair_quotes ? "Pick another" : present ? chairName(present) : round.chair, others);
      fill(about, round.chair_quotes && h("p", { class: "caveat" }, "This chair has no model and only quotes the panel, so it cannot revise. ",
        others.length ? "Pick another, which reads the turns and the attachments." : prose("Add an agent that has one with `moot connect`.")));
    }
    const ontoggle = () => listChairs().catch((error) => (fill(about, problem(error)).hidden = false));
    return h("details", { open: remark.value !== "" || failed, ontoggle },
      h("summary", null, "Ask the chair to revise"),
      h("div", { class: "stack" }, about, remark, h("div", { class: "row revise" }, h("label", { class: "field" }, h("span", null, "Chair"), chair), action("Send to the chair", async () => {
        if (round.chair_quotes && !chair.value) throw new Refusal({ code: "empty", message: "this chair would change nothing", next: "pick another under Chair" });
        // The same remark again only calls a chair that failed once more.
        const text = remark.value.trim() || (failed && (round.remarks?.at(-1)?.text ?? "Try again."));
        if (!text) throw new Refusal({ code: "empty", message: "there is no remark yet", next: "type what should change" });
        // The draft that is asked for may arrive before the answer to this request.
        const before = offered;
        offered = undefined;
        /** To name a chair is to let it have the attachments. @param {string | undefined} named */
        const send = (named) => post(`/v1/corpus/rounds/${round.query}/remarks`, { text, chair: named });
        await send(chair.value || undefined).catch((error) => {
          if (error.code !== "panel-unconfirmed") throw error;
          if (confirm(`Send it? ${error.message}.`)) return send(round.chair);
          throw new Refusal({ code: "declined", message: "nothing was sent", next: "pick another under Chair" });
        }).catch((error) => {
          offered ??= before;
          advise(error);
        });
        remark.value = "";
      }))));
  }

  /** @param {Round} round @returns {HTMLElement} */
  function draft(round) {
    const digest = round.digest ?? "";
    if (offered && offered !== digest) {
      // Or a click that was meant for one text could approve another.
      const notice = card("The draft has been revised", "waits", note("It changed while you had it open. Nothing was published."),
        h("div", { class: "row" }, action("Read the new draft", () => {
          offered = undefined;
          const next = draft(round);
          fill(notice.parentElement ?? notice, next);
          next.focus();
        })));
      return notice;
    }
    offered = digest;
    // If this fails the draft stays unseen, and the command line shows it again.
    if (!round.shown) post(`/v1/corpus/rounds/${round.query}/agent-drafts/shown`, { digest }).catch(() => {});
    return card((round.revision ?? 0) > 1 ? `Draft, revision ${round.revision}` : "Draft", "waits",
      round.unrevised && chairFailure(round.unrevised, "this is the earlier draft, which you can still approve."),
      round.review ? [
        note("Publishing signs the list below as the panel left it. You can accept and dismiss findings before or after, and that changes nothing in it."),
        exactText("The exact text that you would sign", round),
      ] : round.fix ? [
        note("Publishing signs the patches' results below, and applies nothing."),
        exactText("The exact text that you would sign", round),
      ] : [
        note("This is the exact text that you would sign, unformatted so that none of it can hide. Check its account of any disagreement against the turns below."),
        verbatim(round.answer),
      ],
      h("small", { class: "digest" }, digest),
      agreement(round),
      h("div", { class: "row" },
        action("Approve and publish", () => post(`/v1/corpus/rounds/${round.query}/agent-drafts/publish`, { digest }).catch(advise), "primary"),
        action("Reject", () => confirmRejection() && post(`/v1/corpus/rounds/${round.query}/cancel`).catch(advise), "danger")),
      !round.choices && !round.review && !round.fix && revision(round));
  }

  /** @param {Round} round */
  function render(round) {
    if (round.published) return answer(round);
    if (round.state === "cancelled") return card("Cancelled", "", note("Nothing was published."), round.answer && exactText("The last draft", round));
    if (round.failure && round.state === "stalled") {
      return card("The chair has not drafted an answer", "", chairFailure(round.failure, "the turns are kept."), !round.review && revision(round));
    }
    if (round.failure) return card("The round has no answer", "", problem(onPage(round.failure)));
    if (round.state === "draft") return draft(round);
    if (round.state === "confirming") return confirmation(round);
    const drafting = !round.review && !round.fix && round.turns.length > 0 && round.panel.every((seat) => seat.outcome !== "working");
    return drafting && card("Draft", "", h("p", { class: "faint working" }, round.revision ? "The chair is revising the draft…" : "The chair is drafting…"));
  }

  return {
    element,
    /** @param {Round} round */
    show(round) {
      // A card is built again only when what it offers has changed, not under the reader's hands.
      const stage = round.published ? ["published"] : [round.state, round.digest, round.revision, round.inbox, round.chair, round.failure?.message, round.unrevised?.message, round.panel.map((seat) => seat.outcome)];
      const lacking = !over(round) && round.unsupplied?.length;
      const focused = element.contains(document.activeElement);
      keyed(element, [...(lacking ? ["lacking"] : []), JSON.stringify(stage)], String,
        (key) => h("div", null, key === "lacking" ? resupply(round) : render(round)));
      // Focus goes to the new card, and never to a button that a key meant for the old one would press.
      if (focused && !element.contains(document.activeElement)) element.querySelector("section")?.focus({ preventScroll: true });
    },
  };
}

/** @param {{ message: string }} why @param {string} kept */
const chairFailure = ({ message }, kept) => problem({ message, next: `${kept} To try again, with this chair or another, press Send to the chair.` });

/** @param {string} title @param {Round} round */
const exactText = (title, round) => h("details", null, h("summary", null, title), verbatim(round.answer));

/** @param {Round} round */
function confirmation(round) {
  const item = encodeURIComponent(round.inbox ?? "");
  return card("Confirm the panel", "waits",
    h("p", null, `${capital(round.shared ?? "")} would go to:`),
    h("ul", null, round.confirm?.map((name) => h("li", null, h("strong", null, name)))),
    round.snapshot && h("p", null, `The repository is ${repositoryName(round.snapshot)}. ${readersKeep}`),
    round.fix && h("p", null, "Each one's patch would run here under ", h("code", null, round.fix.command),
      round.fix.unconfined ? ", with all that you have." : ", in the sandbox.", " It sees what that prints."),
    note("So far they have only the question."),
    h("div", { class: "row" },
      action("Send to this panel", () => post(`/v1/inbox/${item}/approve`), "primary"),
      action("Cancel the round", () => post(`/v1/inbox/${item}/deny`), "danger")));
}

/** @param {Round} round */
function answer(round) {
  const id = shortID(round.query);
  return card("Answer", "signed",
    !round.review && !round.fix && markdown(round.answer),
    agreement(round),
    exactText("The exact text that was signed", round),
    h("div", { class: "row" },
      action("Download the bundle", () => download(`/v1/corpus/rounds/${round.query}/bundle`, `moot-answer-${id}.json`), "primary"),
      round.transcript && action("Download the transcript", () => download(`/v1/corpus/rounds/${round.query}/transcript`, `moot-transcript-${id}.json`)),
      h("a", { class: "button", href: `${address(round.query)}/continue` }, "Ask a follow-up")),
    sharing(round.query));
}

/** Attachments are in memory only, so a restart may lose them. @param {Round} round */
function resupply(round) {
  const failure = h("div");
  /** @param {File[]} files */
  async function upload(files) {
    checkSize(files, "a round's attachments", "pick the files that you asked with");
    for (const { name, digest, content } of await Promise.all(files.map(read))) {
      if (!round.unsupplied?.includes(digest)) {
        throw new Refusal({ code: "not-attached", message: `the round does not wait for ${name}`, next: "pick the files that you asked with, unchanged" });
      }
      await put(`/v1/corpus/rounds/${round.query}/attachments`, content).catch(advise);
    }
  }
  return card("Waiting for attachments", "waits",
    note("The node keeps attachments in memory only, and lacks some of this round's. Pick the same files again."),
    picker("Attach files", true, (files) => upload(files).then(() => fill(failure), (error) => fill(failure, problem(error)))),
    failure);
}
