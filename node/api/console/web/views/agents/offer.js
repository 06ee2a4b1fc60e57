// An agent's offer, and the means to publish, change and withdraw it. The form shows the
// terms that the node has, also of a withdrawn offer, and lifts only what was taken out of it.

import { del, post } from "../../lib/api.js";
import { form } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action, badge } from "../../lib/ui.js";

/** @typedef {Api.catalog.OwnOffer} Offer */

/** @param {Offer} offer */
function inWords({ audience, price, review, manual, raw }) {
  return [`to ${audience?.join(", ") ?? "every member"}, for ${price || "no"} ${price === 1 ? "credit" : "credits"} a round`,
    review && "you approve each turn", manual && "your script takes each step", raw && "its model is lent"].filter(Boolean).join("; ");
}

/** @param {string} agent */
export function offerEditor(agent) {
  const topic = h("input", { list: "agent-topics", autocomplete: "off", autocapitalize: "none" });
  const price = h("input", { inputmode: "numeric", autocomplete: "off" });
  const audience = h("input", { placeholder: "every member", title: "Members' names, with commas between", autocomplete: "off", autocapitalize: "none", spellcheck: "false" });
  const [review, manual, raw] = [0, 1, 2].map(() => h("input", { type: "checkbox" }));
  const scripted = h("label", { class: "row" }, manual, "My script takes each step");
  const notice = h("p", { class: "agent-notice", role: "status", hidden: true });
  const queued = h("p", { class: "agent-notice", role: "status", hidden: true });
  const publish = action("", send);
  const fields = form([
    h("label", { class: "field grow" }, h("small", null, "Topic"), topic),
    h("label", { class: "field price" }, h("small", null, "Credits"), price),
    h("label", { class: "field audience" }, h("small", null, "Only for"), audience),
    h("div", { class: "row grow" }, h("label", { class: "row" }, review, "I approve each turn"), scripted, h("label", { class: "row" }, raw, "Lend its model to gateways")),
  ], publish);
  const withdraw = action("Withdraw", async () => {
    await del(`/v1/catalog/offers/${agent}`);
    topic.focus();
  }, "danger");
  const terms = h("div", { class: "row grow", role: "status" });
  const element = h("section", { class: "stack agent-offer", "aria-label": "Offer" }, h("div", { class: "row" }, terms, withdraw), queued, notice, fields);

  // A field's default is what the node has, so one that differs from it was edited.
  async function send() {
    const term = topic.value.trim(), credits = price.value.trim();
    if (!/^\d*$/.test(credits)) throw new Error("a price is a whole number of credits, such as 0 or 5");
    const to = audience.value === audience.defaultValue ? undefined : audience.value.split(/[\s,@]+/).filter(Boolean);
    /** @type {NonNullable<Api.api.NewOffer["lift"]>} */
    const lift = to?.length === 0 ? ["to"] : [];
    if (review.defaultChecked && !review.checked) lift.push("review");
    if (manual.defaultChecked && !manual.checked) lift.push("manual");
    const listing = await post("/v1/catalog/offers", {
      agent, resume: true, topics: term ? [term] : [], price: credits ? Number(credits) : undefined, to, lift,
      review: review.checked, raw: raw.checked === raw.defaultChecked ? undefined : raw.checked,
    });
    if (listing.notice) fill(notice, listing.notice).hidden = false;
    fields.reset();
  }

  /** @param {string} term */
  function dropper(term) {
    const button = action("×", () => del(`/v1/catalog/offers/${agent}`, { topic: term }), "quiet");
    button.ariaLabel = `Withdraw from ${term}`;
    return button;
  }

  let shown = "";
  /** @type {(offer: Offer | undefined, stopped: boolean) => void} */
  function update(offer, stopped) {
    if (shown === (shown = JSON.stringify([offer, stopped]))) return;
    const stands = offer && !offer.withdrawn;
    // What is typed and not yet sent stays; the rest follows the node.
    const typed = audience.value !== audience.defaultValue;
    audience.defaultValue = offer?.audience?.join(", ") ?? "";
    if (!typed) audience.value = audience.defaultValue;
    for (const [box, on] of /** @type {const} */ ([[review, offer?.review], [manual, offer?.manual], [raw, offer?.raw]])) {
      if (box.defaultChecked !== Boolean(on)) box.checked = box.defaultChecked = Boolean(on);
    }
    [withdraw.hidden, scripted.hidden, fields.hidden] = [!stands, !offer?.manual, stopped];
    price.placeholder = String(offer?.price ?? 0);
    topic.placeholder = offer ? "add a topic" : "general";
    fill(publish, stands ? "Update offer" : "Publish offer");
    fill(queued, stands ? "No directory has these terms yet, so other members do not see them. They are sent as soon as one answers."
      : "No directory has heard yet, so other members may still see the offer. This node has stopped serving all the same.").hidden = !offer?.queued;
    if (stands) {
      fill(terms, h("strong", null, "Offered"), offer.disabled && badge("marked as disabled", "warn"),
        offer.topics.map((term) => h("span", null, badge(term, "accent"), offer.topics.length > 1 && dropper(term))), h("small", null, inWords(offer)));
    } else {
      fill(terms, h("strong", null, "Not offered"), h("small", null, stopped ? "A stopped agent cannot be."
        : offer ? `It was on ${offer.topics.join(", ")}, ${inWords(offer)}.` : "An offer lets members ask it, within its budget."));
    }
  }
  return { element, update };
}
