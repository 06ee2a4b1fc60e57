// One finding of a review, and its owner's verdict on it.

import { post } from "../../lib/api.js";
import { form } from "../../lib/controls.js";
import { excerpt } from "../../lib/diff.js";
import { h } from "../../lib/dom.js";
import { action, badge, capital, markdown, visible } from "../../lib/ui.js";

/** @typedef {Api.round.FindingView} Finding */

const tones = { high: "bad", medium: "warn", low: undefined };

/** @param {Finding} f */
function standing({ status, check }) {
  if (status === "unanchored") return "Its quotation is not in that file.";
  if (!check) return status === "confirmed" ? "Every reviewer raised it." : status === "unchecked" && "Nobody else has checked it.";
  const words = {
    confirmed: `Confirmed by ${check.by}`, refuted: `Refuted by ${check.by}`,
    unchecked: `${check.by} doubts it, without evidence`, dismissed: `Checked by ${check.by}`,
  }[status];
  return check.reason ? `${words}: ${check.reason}` : `${words}.`;
}

/**
 * @param {Finding} f
 * @param {boolean} withCode where it does not stand under its lines
 */
export function findingCard(f, withCode) {
  const dismissed = f.status === "dismissed";
  return h("section", { class: `finding stack ${f.severity} ${dismissed ? "dismissed" : ""}`, "aria-label": f.title, tabindex: -1 },
    h("div", { class: "row" },
      badge(capital(f.severity), tones[f.severity]), h("h3", { class: "grow" }, f.title),
      f.again && !dismissed && badge("Still there"), f.verdict === "accepted" && badge("Accepted", "good"), dismissed && badge("Dismissed")),
    withCode && [h("small", { class: "digest" }, visible(f.file), `:${f.line}`), !dismissed && excerpt(f)],
    dismissed ? f.why && h("p", null, f.why) : [
      f.body && markdown(f.body),
      f.also?.map((also) => h("details", null, h("summary", null, `${also.by} adds: ${also.title}`), markdown(also.body)))],
    h("small", null, `Raised by ${f.raised_by.join(", ")}. `, standing(f), " ", h("code", null, f.id)),
    f.verdict && verdicts(f));
}

/** @param {Finding} f */
function verdicts(f) {
  /** @param {Api.review.Decision} decision */
  function decide(decision) {
    // Or the next Enter would press whichever button takes this one's place.
    /** @type {HTMLElement | null} */ (choices.closest(".finding"))?.focus({ preventScroll: true });
    return post(`/v1/findings/${f.id}/verdict`, decision);
  }
  /** @param {boolean} shown */
  function askWhy(shown) {
    choices.hidden = shown;
    reason.hidden = !shown;
    (shown ? why : dismiss).focus();
  }
  const why = h("input", { class: "grow", "aria-label": "Why it is dismissed", placeholder: "Why? It stays out of later reviews", maxlength: 1000 });
  const reason = form(why, action("Dismiss it", () => decide({ verdict: "dismissed", why: why.value.trim() }), "danger"));
  reason.append(h("button", { type: "button", class: "quiet", onclick: () => askWhy(false) }, "Keep it"));
  reason.hidden = true;
  const dismiss = h("button", { type: "button", onclick: () => askWhy(true) }, "Dismiss");
  const choices = h("div", { class: "row" },
    f.verdict === "open" ? [action("Accept", () => decide({ verdict: "accepted" })), dismiss] : action("Restore", () => decide({ verdict: "open" })));
  return [choices, reason];
}
