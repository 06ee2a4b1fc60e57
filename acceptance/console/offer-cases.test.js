// Offers, spend, the gateway, scrollback and the phone, on one federation of three nodes.

import assert from "node:assert/strict";
import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { federation, look, markup, open, scratchFile } from "./kit.js";

const [ana, bo, cy] = await federation("ana", "bo", "cy");
const refusals = /Failed to load resource/;

/** A model server that always says the same. */
const model = createServer((request, response) => request.resume().on("end", () => {
  response.setHeader("content-type", "text/event-stream");
  response.end(`data: ${JSON.stringify({ choices: [{ delta: { content: "OK" }, finish_reason: "stop" }] })}\n\ndata: [DONE]\n\n`);
})).listen(0, "127.0.0.1");
await once(model, "listening");
after(() => model.close().closeAllConnections());

const press = (within, name) => within.getByRole("button", { name, exact: true }).and(within.locator(":not([aria-busy])")).click();
const idle = (within) => within.locator("[aria-busy]").waitFor({ state: "detached" });

/** An offer of bo's, as the directory has it. */
const listed = async (agent) => (await ana.moot("offer", "list")).offers.find((offer) => offer.agent === agent);

async function cardOf(t, node, agent) {
  const page = await open(t, node, "agents", { expected: refusals });
  return [page.getByRole("article", { name: agent }), page];
}

test("a ping keeps its time when it finds a path", async (t) => {
  const page = await open(t, bo, "federation");
  const row = page.getByRole("table", { name: "Other members" }).getByRole("row", { name: /^cy/ });
  await row.getByText("no path").waitFor();
  await press(row, "Ping cy");
  await row.getByText(/direct|relayed/).waitFor();
  await row.getByText(/\d ms/).waitFor();
  await row.locator("button:focus").waitFor();
});

test("a phone shows every tab, and breaks no address", async (t) => {
  await ana.moot("room", "create", "release-planning");
  for (const member of ["bo", "cy"]) await ana.moot("room", "add", "release-planning", member);
  const page = await open(t, bo, "federation");
  await page.getByRole("table", { name: "Rooms" }).getByText(/127\.0\.0\.1:\d+/).waitFor();
  await look(page, "federation");
  const tabs = page.getByRole("navigation", { name: "Views" });
  await tabs.locator(".count").evaluate((count) => (count.textContent = "128"));
  await tabs.evaluate((nav) => nav.append(nav.lastChild.cloneNode(true))); // with one to spare
  for (const width of [320, 375, 780]) {
    await page.setViewportSize({ width, height: 740 });
    const hidden = await tabs.getByRole("link").evaluateAll((links) => links.filter((link) => {
      const { left, right, top, bottom } = link.getBoundingClientRect();
      return link.scrollWidth > link.clientWidth || [left + 2, right - 2].some((x) => !link.contains(document.elementFromPoint(x, (top + bottom) / 2)));
    }).map((link) => link.textContent));
    assert.deepEqual(hidden, [], `tabs at ${width}px`);
    const lines = await page.getByRole("table").getByText(/127\.0\.0\.1:\d+/).evaluateAll((all) => all.map((address) => address.getClientRects().length));
    assert.deepEqual([...new Set(lines)], [1], `lines of an address at ${width}px`);
  }
});

test("an offer's audience is edited, and is never widened unseen", async (t) => {
  await bo.addAgent("critic", "Fine.");
  await bo.moot("offer", "publish", "--agent", "critic", "--to", "ana", "--review", "--price", "2");
  const [card, page] = await cardOf(t, bo, "critic");
  const audience = card.getByLabel("Only for"), review = card.getByLabel("I approve each turn");
  const terms = async () => listed("critic").then((offer) => [offer.to?.length ?? "all", offer.review, offer.price]);
  await press(card, "Withdraw");
  await card.getByText("Not offered").waitFor();
  await page.reload();
  await card.getByText("It was on general, to ana, for 2 credits a round; you approve each turn.").waitFor();
  assert.deepEqual([await audience.inputValue(), await review.isChecked()], ["ana", true]);
  await press(card, "Publish offer");
  await card.getByText("Offered", { exact: true }).waitFor();
  await idle(card);
  assert.deepEqual(await terms(), [1, true, 2]);

  await audience.fill("ana, nobody");
  await press(card, "Update offer");
  await card.getByRole("alert").getByText("nobody").waitFor();
  await audience.fill("ana, cy");
  await card.getByLabel("Topic").fill("code-review");
  await press(card, "Update offer");
  await card.getByText(/^to (ana, cy|cy, ana),/).waitFor();
  await idle(card);
  assert.deepEqual(await terms(), [2, true, 2]);
  await look(page, "offer");
  await press(card, "Withdraw from code-review");
  await card.getByText("code-review").waitFor({ state: "detached" });

  await audience.fill("");
  await review.uncheck();
  await press(card, "Update offer");
  await card.getByText("to every member, for 2 credits a round", { exact: true }).waitFor();
  await idle(card);
  assert.deepEqual(await terms(), ["all", false, 2]);

  // The command line starts afresh after a withdrawal, and says what that lets go.
  await bo.moot("offer", "publish", "--agent", "critic", "--to", "cy", "--review");
  assert.equal((await bo.moot("offer", "publish", "--agent", "critic", "--lift", "review")).review, false);
  await bo.moot("offer", "withdraw", "--agent", "critic");
  assert.match((await bo.moot("offer", "publish", "--agent", "critic")).notice, /was only for cy; this one is for every member/);
});

test("a disabled agent's offer is marked, and a stopped one's ends", async (t) => {
  await bo.addAgent("clerk", "Noted.");
  await bo.moot("offer", "publish", "--agent", "clerk");
  const [card] = await cardOf(t, bo, "clerk");
  for (const [button, state, disabled] of [["Disable", "visible", true], ["Enable", "detached", undefined]]) {
    await press(card, button);
    await card.getByText("marked as disabled").waitFor({ state });
    await idle(card);
    assert.equal((await listed("clerk")).disabled, disabled);
  }
  await bo.moot("agent", "stop", "clerk");
  await card.getByText("Not offered").waitFor();
  await card.getByRole("button", { name: "Publish offer" }).waitFor({ state: "hidden" });
  assert.equal(await listed("clerk"), undefined);
  await assert.rejects(bo.moot("offer", "publish", "--agent", "clerk"), /stopped/);
});

test("a reservation is not shown as spend", async (t) => {
  const gate = await scratchFile("gate", "");
  await cy.moot("agent", "add", "slow", "--runtime", "command", "--command", `while [ -e ${gate} ]; do sleep 0.05; done; echo done`, "--calls-per-day", "1");
  const [card, page] = await cardOf(t, cy, "slow");
  await cy.moot("room", "create", "desk");
  await cy.moot("room", "add", "desk", "slow");
  await cy.moot("room", "say", "desk", "@slow think");
  await card.getByText("Reserved for running calls").waitFor();
  assert.deepEqual(await card.locator(".agent-meters strong").allTextContents(), ["0", "0", "$0.00", "0 s"]);
  assert.equal(await card.getByText("budget spent").count(), 0);
  await look(page, "agent-reserved");
  await rm(gate);
  await card.getByText("1 of 1").waitFor();
  await card.getByText("Reserved for running calls").waitFor({ state: "detached" });
});

test("a model is lent by its box, and reaches a member's gateway", async (t) => {
  await bo.moot("agent", "add", "gpu", "--runtime", "openai", "--url", `http://127.0.0.1:${model.address().port}/v1`, "--model", "small");
  const [card] = await cardOf(t, bo, "gpu");
  const page = await open(t, ana, "agents");
  const gateway = page.getByRole("region", { name: "Gateway" });
  await card.getByLabel("Lend its model").check();
  await press(card, "Publish offer");
  await card.getByText("its model is lent").waitFor();
  await gateway.getByText("bo/gpu").waitFor();

  await press(gateway, "Turn on");
  const url = await gateway.locator("code").textContent();
  const models = (key) => fetch(`${url}/models`, { headers: { authorization: `Bearer ${key}` } });
  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  await press(gateway, "Copy key");
  await idle(gateway);
  const key = await page.evaluate(() => navigator.clipboard.readText());
  assert.match(await (await models(key)).text(), /bo\/gpu/);
  await look(page, "gateway");
  await Promise.all([page.waitForResponse((r) => r.request().method() === "POST"), press(gateway, "New key")]);
  assert.equal((await models(key)).status, 401);

  await card.getByLabel("Lend its model").uncheck();
  await press(card, "Update offer");
  await gateway.getByText("bo/gpu").waitFor({ state: "detached" });
  await press(gateway, "Turn off");
  await gateway.getByRole("button", { name: "Turn on" }).waitFor();
});

test("a standing consent is listed in the inbox, and withdrawn there", async (t) => {
  await bo.addAgent("reader", "Read.");
  await bo.moot("offer", "publish", "--agent", "reader");
  const page = await open(t, ana, "inbox");
  const { url, key } = await ana.moot("gateway");
  // A conversation this long goes as a file.
  const body = JSON.stringify({ model: "panel", messages: [{ role: "user", content: "word ".repeat(3400) }] });
  const asked = await fetch(`${url}/chat/completions`, { method: "POST", body, headers: { authorization: `Bearer ${key}`, "content-type": "application/json" } });
  assert.equal(asked.status, 403, await asked.text());
  await press(page, "Approve");
  const consents = page.getByRole("group", { name: "Allowed without asking" });
  await consents.locator("summary").click();
  const row = consents.locator(".row", { hasText: "from the gateway to bo/reader" });
  await press(row, "Withdraw");
  await row.waitFor({ state: "detached" });
  assert.ok(!(await ana.moot("consent", "list")).consents.some((consent) => consent.agent === "bo/reader"));
});

test("scrollback is granted, read and taken back", async (t) => {
  const gate = await scratchFile("gate", ""), later = await scratchFile("later", `${markup}\n`);
  const program = `echo earlier; seq 40; while [ -e ${gate} ]; do sleep 0.05; done; cat ${later}; seq 101 140; cat`;
  await ana.moot("room", "create", "ops");
  await ana.moot("room", "add", "ops", "bo");
  await ana.moot("term", "share", "build", "--room", "ops", "--detach", "--", "sh", "-c", program);
  await ana.moot("term", "grant", "build", "bo");
  const [own, page] = [await open(t, ana, "terminals/ana/build"), await open(t, bo, "terminals/ana/build", { expected: refusals })];
  await page.getByRole("group", { name: "Screen of ana/build" }).getByText("40").waitFor();
  const fold = page.locator("summary", { hasText: "Scrollback" }), lines = page.locator(".scrollback pre");
  assert.equal(await fold.isVisible(), false);
  await assert.rejects(bo.moot("term", "read", "ana/build", "--scrollback"), /no-scrollback/);

  await own.getByLabel("Member").fill("bo");
  await own.getByLabel("With scrollback").check();
  await press(own, "Grant for an hour");
  await own.getByText("Granted to bo with scrollback").waitFor();
  await fold.click();
  await lines.getByText("Nothing has scrolled by yet").waitFor();
  await rm(gate);
  await lines.getByText(markup).waitFor();
  assert.doesNotMatch(await lines.textContent(), /earlier/);
  assert.equal((await bo.moot("term", "read", "ana/build", "--scrollback")).scrolled[0], "18");
  await look(page, "scrollback");
  await look(own, "terminal-own");

  await own.getByLabel("Member").fill("bo");
  await press(own, "Revoke");
  await page.getByText("you hold no current grant").first().waitFor();
  assert.equal(await lines.textContent(), "");
});

test("the page says so while no directory has heard", async (t) => {
  await cy.addAgent("scout", "Seen.");
  const [card, page] = await cardOf(t, cy, "scout");
  await ana.stop();
  await press(card, "Publish offer");
  await card.getByText("No directory has these terms yet").waitFor();
  await press(card, "Withdraw");
  await card.getByText("No directory has heard yet").waitFor();
  await page.reload();
  await card.getByText("No directory has heard yet").waitFor();
  await look(page, "offer-queued");
  await ana.start();
  await card.getByText("No directory").waitFor({ state: "hidden" });
});
