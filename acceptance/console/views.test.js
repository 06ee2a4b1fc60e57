// Rooms, Inbox, Agents and Terminals, on one federation of two nodes.

import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { dirname } from "node:path";
import { test } from "node:test";
import { federation, look, markup, open, scratchFile } from "./kit.js";

const [ana, bo] = await federation("ana", "bo");

const call = async (node, method, path, body) => node.moot("api", method, path, "--input", await scratchFile("body.json", JSON.stringify(body)));
const go = (page, view) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: view }).click();
const refusals = /Failed to load resource/;

test("empty views say what to do next", async (t) => {
  const page = await open(t, ana);
  for (const [view, next] of [["Rooms", "press Create"], ["Inbox", "lend an agent"], ["Agents", "moot agent add"], ["Terminals", "moot term share"]]) {
    await go(page, view);
    await page.locator(".empty", { hasText: next }).waitFor();
    await look(page, `empty-${view.toLowerCase()}`);
  }
});

test("mail is sent by keyboard, and its receipt changes", async (t) => {
  // The agent answers once its gate is gone, so each state can be seen.
  const gate = await scratchFile("gate", "");
  const reply = await scratchFile("reply", `The index is **rebuilt** twice:\n\n- once in \`open\`\n- once in \`sync\`\n\n${markup}`);
  const command = `while [ -e ${gate} ]; do sleep 0.05; done; cat ${reply}`;
  await call(bo, "POST", "/v1/agents", { name: "reviewer", display: "<b class=planted>R", runtime: { runtime: "command", command } });
  const page = await open(t, ana, "rooms", { expected: refusals });
  await page.getByLabel("Name of a new room").fill("design");
  await page.keyboard.press("Enter");
  const newcomer = page.getByLabel("Member to add");
  await newcomer.fill("nobody");
  await page.keyboard.press("Enter");
  await page.getByRole("alert").getByText("nobody").waitFor();
  for (const member of ["bo", "bo/reviewer"]) {
    await newcomer.fill(member);
    await page.keyboard.press("Enter");
    await page.getByRole("list", { name: "Members" }).getByText(member, { exact: true }).waitFor();
    await page.locator("form button:not([aria-busy])", { hasText: "Add" }).waitFor();
  }

  const inbox = await open(t, bo, "inbox");
  await inbox.getByRole("article").filter({ hasText: "invites your agent reviewer" }).getByRole("button", { name: "Approve" }).click();
  await page.getByRole("list", { name: "Members" }).getByText("<b class=planted>R").waitFor();
  await page.getByRole("button", { name: "Members · 3" }).click();

  const input = page.getByRole("textbox", { name: "Message" });
  await input.pressSequentially("@b");
  await page.keyboard.press("ArrowDown");
  await page.getByRole("option", { name: "bo/reviewer", selected: true }).waitFor();
  await page.keyboard.press("Enter");
  await page.keyboard.type("why is the start slow?");
  await page.keyboard.press("Enter");
  const sent = page.getByRole("listitem").filter({ hasText: "@bo/reviewer why is the start slow?" });
  await sent.getByText("bo/reviewer: claimed").waitFor();

  await input.pressSequentially("A draft for @");
  await rm(gate);
  await sent.getByText("bo/reviewer: delivered").waitFor();
  await page.getByRole("log").locator("strong", { hasText: "rebuilt" }).waitFor();
  await page.getByRole("log").getByText(markup).waitFor();
  assert.equal(await input.inputValue(), "A draft for @");
  await look(page, "room");

  await bo.moot("agent", "disable", "reviewer");
  await input.fill("@reviewer and now?");
  await page.keyboard.press("Enter");
  const blocked = page.getByRole("listitem").filter({ hasText: "and now?" }).first();
  await blocked.getByText("bo/reviewer: blocked").waitFor();
  await look(page, "room-blocked");
  await bo.moot("agent", "enable", "reviewer");
  await blocked.getByRole("button", { name: "Retry" }).click();
  await blocked.getByText("bo/reviewer: delivered").waitFor();
});

test("a send whose answer is lost is kept, and arrives once", async (t) => {
  await ana.moot("room", "create", "lossy");
  const page = await open(t, ana, "rooms/lossy", { expected: refusals });
  await page.route(/\/messages$/, async (route) => {
    await route.fetch();
    await route.abort();
  });
  const input = page.getByRole("textbox", { name: "Message" });
  await input.fill("only once");
  await page.keyboard.press("Enter");
  await page.getByText("Perhaps not sent: only once").waitFor();
  const again = page.waitForResponse((response) => response.request().method() === "POST" && response.url().endsWith("/messages"));
  await page.unroute(/\/messages$/);
  page.on("dialog", (dialog) => dialog.accept());
  await page.reload();
  await again;
  const { entries } = await ana.moot("api", "GET", "/v1/rooms/lossy/messages");
  assert.equal(entries.filter((entry) => entry.text === "only once").length, 1);
});

test("a long history comes in pages, with its receipts in bulk", async (t) => {
  await ana.moot("room", "create", "long");
  await ana.moot("room", "add", "long", "bo");
  const page = await open(t, ana, "rooms");
  await page.evaluate(async () => {
    const { get, post } = await import("./lib/api.js");
    let last;
    for (let i = 1; i <= 60; i++) last = await post("/v1/rooms/long/messages", { text: `note ${i}`, to: ["bo"] });
    // Receipts come in order, and none must change while requests are counted.
    for (let cursor, state; state !== "delivered"; ) {
      ({ cursor } = await get("/v1/events", { topics: "mail-receipt", cursor }));
      [{ state }] = (await get(`/v1/mail/${last.message}/receipts`)).receipts;
    }
  });
  let requests = 0;
  page.on("request", (request) => (requests += request.url().includes("receipts")));
  await page.getByRole("link", { name: "long" }).click();
  const delivered = page.getByText("bo: delivered");
  await delivered.nth(49).waitFor();
  assert.equal(await page.locator(".room-message").count(), 50);
  const earlier = page.getByRole("button", { name: "Show earlier messages" });
  await earlier.scrollIntoViewIfNeeded();
  const top = async () => (await page.getByText("note 11", { exact: true }).boundingBox()).y;
  const before = await top();
  await earlier.click();
  await delivered.nth(59).waitFor();
  await page.getByText("ana created the room").waitFor();
  assert.ok(Math.abs((await top()) - before) < 2, "the reader lost their place");
  assert.ok(requests <= 10, `${requests} requests for receipts`);
});

test("a click decides the item that was under it", async (t) => {
  for (const name of ["first", "second"]) await bo.moot("room", "create", name, "--on", "ana");
  const page = await open(t, ana, "inbox");
  const item = (text) => page.getByRole("article").filter({ hasText: text });
  const { x, y } = await item("room first").getByRole("button", { name: "Approve" }).boundingBox();
  const second = await item("room second").boundingBox();
  await ana.moot("deny", (await ana.moot("inbox")).items.find((i) => i.summary.includes("room first")).id);
  await item("room first").getByText("No longer waiting").waitFor();
  await page.mouse.click(x + 5, y + 5);
  assert.deepEqual(await item("room second").boundingBox(), second);
  assert.equal((await ana.moot("inbox")).items.length, 1);

  await ana.addAgent("writer", `A first line.\n\n${markup}\n\nA reversed \u202eend.`);
  await ana.moot("ask", "What does the writer say?", "--with", "ana/writer", "--chair", "writer");
  await item("publish the answer").locator("pre", { hasText: markup }).waitFor();
  await look(page, "inbox");
  await item("room second").getByRole("button", { name: "Deny" }).click();
  await item("room second").getByText("Denied").waitFor();
  assert.deepEqual((await ana.moot("inbox")).items.map((i) => i.kind), ["publish"]);
});

test("an agent is offered, spends, and is disabled", async (t) => {
  await call(ana, "POST", "/v1/agents", { name: "scribe", display: "<b class=planted>S", runtime: { runtime: "command", command: "echo noted" }, budget: { day: { calls: 9 } } });
  const page = await open(t, ana, "agents");
  const card = page.getByRole("article", { name: "scribe" });
  await card.getByText("<b class=planted>S").waitFor();
  await card.getByLabel("Credits").fill("3");
  await ana.moot("room", "create", "desk");
  await ana.moot("room", "add", "desk", "scribe");
  await ana.moot("room", "say", "desk", "@scribe take this down");
  await card.getByText("1 of 9").waitFor();
  await card.getByLabel("Credits").press("Enter");
  await card.getByText("for 3 credits a round").waitFor();
  assert.deepEqual((await bo.moot("offer", "list")).offers.map((o) => [o.agent, o.price]), [["scribe", 3]]);
  await look(page, "agents");
  await card.getByRole("button", { name: "Withdraw" }).click();
  await card.getByText("Not offered").waitFor();
  for (const [button, state] of [["Disable", "disabled"], ["Enable", "enabled"]]) {
    await card.locator("button:not([aria-busy])", { hasText: button }).click();
    await card.getByText(state, { exact: true }).waitFor();
  }
});

test("an agent's settings change one at a time", async (t) => {
  await ana.moot("agent", "add", "gpt-4.1", "--runtime", "command", "--command", "sleep 30", "--instructions", "be brief", "--timeout", "50ms");
  await ana.moot("agent", "test", "gpt-4.1").catch(() => {});
  const page = await open(t, ana, "agents", { expected: refusals });
  const card = page.getByRole("article", { name: "gpt-4.1" });
  await card.getByText("The limit is 50ms a call; raise it under Settings").waitFor();
  await card.locator("summary").click();
  await card.getByLabel("Dollars a day").fill("2.5");
  await card.getByLabel("Minutes a call").fill("");
  await card.getByLabel("$ per million tokens in").fill("5000");
  await page.keyboard.press("Enter");
  await card.getByRole("alert").getByText("$ per million tokens in: a price must be between").waitFor();
  await ana.moot("agent", "set", "gpt-4.1", "--calls-per-day", "7");
  await card.getByText("0 of 7").waitFor();
  await card.getByLabel("$ per million tokens in").fill("");
  await page.keyboard.press("Enter");
  await card.getByText("Saved.").waitFor();
  await look(page, "agent-settings");
  const { budget, instructions } = (await ana.moot("agent", "show", "gpt-4.1")).profile;
  assert.deepEqual([budget.day.cost_micros, budget.day.calls, budget.timeout_ms, instructions], [2_500_000, 7, 300_000, "be brief"]);
  assert.equal(await card.getByLabel("Minutes a call").inputValue(), "5");
});

test("a command profile is let out of the sandbox, and put back", async (t) => {
  await ana.addAgent("coder", "done");
  await ana.moot("profile", "run", "coder", "tests", "--root", dirname(await scratchFile("note", "")), "--unconfined", "--", "echo", markup);
  const [given] = (await ana.moot("profile", "list")).profiles;
  const page = await open(t, ana, "agents", { expected: refusals });
  const row = page.getByRole("article", { name: "coder" }).getByRole("group", { name: "Command tests" });
  await row.getByText("unconfined").waitFor();
  await look(page, "agent-commands");
  await row.getByRole("button", { name: "Keep it in the sandbox" }).click();
  if ((await ana.moot("profile", "list")).isolation === "none") return page.getByRole("alert").waitFor();
  await row.getByText("in the sandbox", { exact: true }).waitFor();
  assert.equal((await ana.moot("profile", "list")).profiles[0].unconfined, undefined);
  await row.getByRole("button", { name: "Let it read all your files" }).click();
  await row.getByText("unconfined").waitFor();
  assert.deepEqual((await ana.moot("profile", "list")).profiles, [given]);
});

test("a watch that is refused for now is tried again", async (t) => {
  const page = await open(t, ana, "terminals", { expected: /status of [45]/ });
  const error = { layer: "link", code: "unreachable", message: "the owner is away", next: "wait" };
  await page.route("**/v1/feeds/bo/none/watch", (route) => route.fulfill({ status: 503, json: { error } }), { times: 1 });
  await page.route("**/v1/feeds", () => {}); // or the list would start the watch anew
  await page.goto(`${page.url()}/bo/none`);
  await page.getByText("you hold no current grant").waitFor();
});

test("a granted terminal is watched until its grant ends", async (t) => {
  await bo.moot("room", "create", "ops");
  await bo.moot("room", "add", "ops", "ana");
  const page = await open(t, ana, "terminals");
  await page.getByText("No terminals to watch").waitFor();
  const gate = await scratchFile("gate", "");
  const screen = await scratchFile("screen", `\x1b[1m$ make test\x1b[m\n\x1b[32mok\x1b[m    moot/relay\n\x1b[38;2;255;0;0mFAIL\x1b[m  moot/node \x1b[7m 1 failed \x1b[m\n日本語é|\n1234567|\n┌──────┐\n└──────┘\n${markup}\n`);
  await bo.moot("term", "share", "build", "--room", "ops", "--detach", "--", "sh", "-c", `cat ${screen}; while [ -e ${gate} ]; do sleep 0.05; done; echo finished`);
  await bo.moot("term", "grant", "build", "ana");
  await page.getByRole("link", { name: "bo/build" }).click();
  const shown = page.getByRole("group", { name: "Screen of bo/build" });
  await shown.getByText(markup).waitFor();
  assert.equal(await shown.getByText("FAIL", { exact: true }).evaluate((run) => getComputedStyle(run).color), "rgb(255, 0, 0)");
  const width = async (text) => (await shown.getByText(text).boundingBox()).width;
  assert.ok(Math.abs((await width("日本語é|")) - (await width("1234567|"))) < 1, "wide characters are out of their columns");
  await look(page, "terminal");

  await bo.moot("term", "pause", "build");
  await page.getByText("owner has paused it").waitFor();
  assert.equal(await page.getByText("moot/relay").count(), 0);
  await look(page, "terminal-paused");
  await bo.moot("term", "resume", "build");
  await rm(gate);
  await shown.getByText("finished").waitFor();
  await page.getByText("This is its last screen").waitFor();

  const own = await open(t, bo, "terminals/bo/build");
  await own.getByText("Exit status 0. Granted to ana (watching).").waitFor();
  await own.getByText("finished").waitFor();
  await bo.moot("term", "revoke", "build", "ana");
  await page.getByText("you hold no current grant").waitFor();
  await page.getByRole("link", { name: "bo/build" }).waitFor({ state: "detached" });
});

test("a message is shown as queued while its room's host is away", async (t) => {
  await bo.moot("room", "create", "remote");
  await bo.moot("room", "add", "remote", "ana");
  const page = await open(t, ana, "rooms/remote");
  await page.getByText("bo added ana").waitFor();
  await bo.stop();
  await page.getByRole("textbox", { name: "Message" }).fill("@bo are you there?");
  await page.keyboard.press("Enter");
  const sent = page.getByRole("listitem").filter({ hasText: "are you there?" });
  await sent.getByText("queued for the host").waitFor();
  await sent.getByText("bo: pending").waitFor();
  await look(page, "room-queued");
  await bo.start();
  await sent.getByText("bo: delivered").waitFor();
  await sent.getByText("queued for the host").waitFor({ state: "detached" });
  assert.equal(await sent.count(), 1);
});
