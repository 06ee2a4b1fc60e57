// An agent's offer, and the means to publish, extend and withdraw it.

import { del, post } from "../../lib/api.js";
import { form } from "../../lib/controls.js";
import { fill, h } from "../../lib/dom.js";
import { action, badge } from "../../lib/ui.js";

/** @param {string} agent */
export function offerEditor(agent) {
  /** @type {Api.catalog.Listing | undefined} */
  let current;
  const topic = h("input", { list: "agent-topics", placeholder: "general", autocomplete: "off", autocapitalize: "none" });
  const price = h("input", { inputmode: "numeric", autocomplete: "off" });
  const review = h("input", { type: "checkbox" });
  const reviewing = h("label", { class: "row" }, review, "I approve each turn");
  const raw = h("input", { type: "checkbox" });
  const lending = h("label", { class: "row" }, raw, "Lend its model to gateways");
  const notice = h("p", { class: "agent-notice", role: "status", hidden: true });
  const publish = action("Publish offer", async () => {
    const term = topic.value.trim(), credits = price.value.trim();
    if (!/^\d*$/.test(credits)) throw new Error("a price is a whole number of credits, such as 0 or 5");
    // The node keeps an offer's topics, price, audience and review, but not that it is manual.
    const listing = await post("/v1/catalog/offers", { agent, topics: term ? [term] : [], price: credits ? Number(credits) : undefined, review: review.checked, manual: current?.manual, raw: raw.checked });
    if (listing.notice) fill(notice, listing.notice).hidden = false;
    topic.value = price.value = "";
    review.checked = false;
  });
  const withdraw = action("Withdraw", async () => {
    await del(`/v1/catalog/offers/${agent}`);
    topic.focus();
  }, "danger");
  const terms = h("div", { class: "row grow", role: "status" });
  const element = h("section", { class: "stack agent-offer", "aria-label": "Offer" },
    h("div", { class: "row" }, terms, withdraw), notice,
    form([h("label", { class: "field grow" }, h("small", null, "Topic"), topic), h("label", { class: "field price" }, h("small", null, "Credits"), price), reviewing, lending], publish));

  let shown = "";
  /** @type {(offer: Api.catalog.Listing | undefined, names: Record<string, string>) => void} */
  function update(offer, names) {
    const key = JSON.stringify([offer, names]);
    if (key === shown) return;
    [shown, current] = [key, offer];
    withdraw.hidden = !offer;
    reviewing.hidden = Boolean(offer?.review);
    raw.checked = Boolean(offer?.raw);
    lending.hidden = Boolean(offer?.review || offer?.manual);
    price.placeholder = String(offer?.price ?? 0);
    topic.placeholder = offer ? "add a topic" : "general";
    fill(publish, offer ? "Update offer" : "Publish offer");
    if (!offer) return void fill(terms, h("strong", null, "Not offered"), h("small", null, "An offer lets every member ask it, within its budget."));
    const audience = offer.to?.map((node) => names[node] ?? "a former member").join(", ") ?? "every member";
    fill(terms, h("strong", null, "Offered"), offer.topics.map((term) => badge(term, "accent")),
      h("small", null, `to ${audience}, `, offer.price ? `for ${offer.price} ${offer.price === 1 ? "credit" : "credits"} a round` : "for no credits", offer.review && "; you approve each turn", offer.raw && "; its model is lent"));
  }
  return { element, update };
}
