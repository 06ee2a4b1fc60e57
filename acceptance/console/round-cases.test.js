// Rounds that leave the plain path: revisions, restarts, prices, reviews and refusals.

import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { federation, look, markup, open, scratchFile } from "./kit.js";

const [ana, bo] = await federation("ana", "bo");

/** The editor says what this file holds, and fails while it is empty. */
const edited = await scratchFile("reply", "An edited draft.");
await Promise.all([
  ana.addAgent("one", "Warm the cache."),
  ana.addAgent("two", "Drop the build id from the key."),
  ana.moot("agent", "add", "editor", "--runtime", "command", "--command", `grep . ${edited}`),
  ...[["free"], ["dear", "--price", "5"], ["careful", "--review"]].map(async ([name, ...terms]) => {
    await bo.addAgent(name, `The view of ${name}.`);
    await bo.moot("offer", "publish", "--agent", name, "--topic", "general", ...terms);
  }),
]);

const region = (page, name) => page.getByRole("region", { name, exact: true });
const button = (within, name) => within.getByRole("button", { name, exact: true });
const box = (page, name) => page.getByRole("checkbox", { name });
const question = (page) => page.getByLabel("Question", { exact: true });
const go = (page, view) => page.getByRole("navigation", { name: "Views" }).getByRole("link", { name: view }).click();
const attach = (page, name) => page.locator("input[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from("miss rate 0.93\n") });
const shown = (page) => ana.moot("round", "show", page.url().split("/").at(-1));

async function ask(page, text, ...panel) {
  await question(page).fill(text);
  for (const name of panel) await box(page, name).check();
  await button(page, "Ask").click();
}

test("a chair that only quotes says so, and another revises", async (t) => {
  const { query } = await ana.moot("ask", "Why does the cache miss?", "--with", "one,two");
  const page = await open(t, ana, `rounds/${query}`);
  await page.getByText("Ask the chair to revise").click();
  await page.getByText("only quotes the panel").waitFor();
  await page.getByLabel("What should change").fill(`Shorter. ${markup}`);
  await button(page, "Send to the chair").click();
  await page.getByRole("alert").getByText("Pick another under Chair").waitFor();
  await look(page, "cases-quoting-chair");
  await page.getByRole("combobox", { name: "Chair" }).selectOption("editor");
  await button(page, "Send to the chair").click();
  await region(page, "Draft, revision 2").getByText("An edited draft.").waitFor();
  await region(page, "Your remarks").getByText(`Shorter. ${markup}`).waitFor();
  assert.equal((await ana.moot("verify", (await ana.moot("round", "publish", query, "--yes", "--digest", (await shown(page)).digest)).bundle)).chair, "ana/editor");
});

test("a form stays as it was left, and a follow-up has its own", async (t) => {
  const { query } = await ana.moot("ask", "An earlier question?", "--with", "one,two", "--yes");
  const page = await open(t, ana, "rounds");
  await question(page).fill("Only for my own agent");
  await box(page, "ana/one").check();
  await page.getByLabel("Method").selectOption("direct");
  await attach(page, "private.log");
  await go(page, "Agents");
  await question(page).waitFor({ state: "detached" });

  await page.goto(page.url().replace(/#.*/, `#/rounds/${query}/continue`));
  for (const name of ["ana/one", "ana/two"]) await page.getByRole("checkbox", { name, checked: true }).waitFor();
  assert.equal(await question(page).inputValue(), "");
  assert.equal(await button(page, "Remove private.log").count(), 0);
  await look(page, "cases-follow-up");

  await page.getByRole("link", { name: "New question" }).click();
  await button(page, "Remove private.log").waitFor();
  await button(page, "Ask").click();
  await region(page, "Draft").waitFor();
  const round = await shown(page);
  assert.deepEqual([round.question, round.method, round.bids.map((bid) => bid.name), round.attachments.map((file) => file.name)],
    ["Only for my own agent", "direct", ["ana/one"], ["private.log"]]);
  await page.getByRole("link", { name: "New question" }).click();
  assert.equal(await question(page).inputValue(), "");
});

test("a draft outlasts a revision that fails", async (t) => {
  const [first, second] = await Promise.all(["First?", "Second?"].map((asked) => ana.moot("ask", asked, "--with", "one", "--chair", "editor")));
  await writeFile(edited, "");
  t.after(() => writeFile(edited, "An edited draft."));
  const page = await open(t, ana, `rounds/${first.query}`);
  await page.getByText("Ask the chair to revise").click();
  await page.getByLabel("What should change").fill("Shorter.");
  await button(page, "Send to the chair").click();
  const draft = region(page, "Draft");
  assert.doesNotMatch(await draft.getByRole("alert").filter({ hasText: "made no revision" }).textContent(), /moot /);
  assert.equal(await draft.locator(".verbatim").textContent(), "An edited draft.");
  await region(page, "Your remarks").getByText("Not in a draft yet").waitFor();
  await look(page, "cases-unrevised");
  await button(page, "Approve and publish").click();
  await region(page, "Answer").waitFor();

  await ana.moot("round", "say", second.query, "Shorter.");
  assert.match((await ana.moot("round", "show", second.query, "--wait")).unrevised.message, /made no revision/);
  assert.equal((await ana.moot("round", "publish", second.query, "--yes")).answer, "An edited draft.");
});

test("the form says who gets a file unasked, and a confirmation names it", async (t) => {
  const page = await open(t, ana, "rounds");
  await page.getByText("need no confirmation, so a hosted model").waitFor();
  await box(page, "bo/free").waitFor();
  await attach(page, "deploy.log");
  await page.getByLabel("Most panelists").fill("8");
  await ask(page, "What does the log say?");
  await region(page, "Confirm the panel").getByText("deploy.log").waitFor();
  await look(page, "cases-confirm");
  await go(page, "Inbox");
  const item = page.getByRole("article", { name: "Confirm a panel" }).filter({ hasText: "deploy.log" });
  await button(item, "Deny").click();
  await item.getByText("Denied").waitFor();
});

test("a ticked agent is seated at its price, and a follow-up keeps that and the chair", async (t) => {
  const page = await open(t, ana, "rounds");
  await box(page, "bo/dear").check();
  await page.getByText("pays this panel 5 credits").waitFor();
  await page.getByLabel("Chair").selectOption("editor");
  await look(page, "cases-priced");
  await ask(page, "Is it worth it?");
  await button(page, "Approve and publish").click();
  await page.getByRole("link", { name: "Ask a follow-up" }).click();
  await page.getByText("pays this panel 5 credits").waitFor();
  await ask(page, "And then?");
  await region(page, "Draft").getByText("An edited draft.").waitFor();
  const { chair, panel } = await shown(page);
  assert.deepEqual([chair, panel.map((seat) => [seat.name, seat.price])], ["editor", [["bo/dear", 5]]]);
});

test("a lender reads the whole question, the asker is told of the review, and Deny on a draft asks first", async (t) => {
  const [page, lender] = await Promise.all([open(t, ana, "rounds"), open(t, bo, "inbox")]);
  const asked = `${"A long and harmless opening. ".repeat(8)}\nThe part that matters. ${markup}`;
  await attach(page, "notes.txt");
  await ask(page, asked, "bo/careful");
  await region(page, "Independent answers").getByText("awaits its owner's review").waitFor();
  await look(page, "cases-in-review");
  const turn = lender.getByRole("article", { name: "Send a turn" });
  assert.equal(await turn.locator(".verbatim").first().textContent(), `${asked}\n\nAttached: notes.txt`);
  assert.equal(await turn.getByText("It lapses at").locator("time").getAttribute("datetime"), (await shown(page)).discussion[0].due);
  await look(lender, "cases-lender");
  await button(turn, "Approve").click();

  await region(page, "Draft").waitFor();
  const { query } = await shown(page);
  await go(page, "Inbox");
  const draft = page.getByRole("article", { name: "Publish an answer" }).filter({ hasText: "The view of careful." });
  await Promise.all([page.waitForEvent("dialog").then((dialog) => dialog.dismiss()), button(draft, "Deny").click()]);
  assert.equal((await ana.moot("round", "show", query)).state, "draft");
  page.once("dialog", (dialog) => dialog.accept());
  await button(draft, "Deny").click();
  await draft.getByText("Denied").waitFor();
});

test("advice names what is on the page, and a classifier is not offered", async (t) => {
  const model = createServer((_, response) => response.writeHead(404).end()).listen(0, "127.0.0.1");
  t.after(() => model.close().closeAllConnections());
  await once(model, "listening");
  await ana.moot("agent", "add", "judge", "--classifier", "--runtime", "openai", "--url", `http://127.0.0.1:${model.address().port}`, "--model", "m");
  const page = await open(t, ana, "rounds", { expected: /status of 4/ });
  await box(page, "ana/one").waitFor();
  assert.doesNotMatch(await page.locator("form").textContent(), /judge/);
  await page.getByLabel("Fewest answers").fill("2");
  await ask(page, "Enough?", "ana/one");
  await page.getByRole("alert").getByText("a lower number under Fewest answers").waitFor();
  await ask(page, "x".repeat(20_000));
  await page.getByRole("alert").getByText("with Attach files").waitFor();

  const request = JSON.stringify({ idempotency_key: "k", question: "For nothing?", with: ["bo/dear"], drive: true });
  const { query } = await ana.moot("api", "POST", "/v1/corpus/queries", "--input", await scratchFile("request", request));
  await page.goto(`${page.url()}/${query}`);
  await region(page, "The round has no answer").getByText("tick the agent under Panel").waitFor();
  await look(page, "cases-advice");
});

test("after a restart a draft's turns come back, or are said to be gone", async (t) => {
  const [lent, own] = await Promise.all(["bo/free", "one"].map((name) => ana.moot("ask", "What is left?", "--with", name)));
  await ana.stop();
  await ana.start();
  const page = await open(t, ana, `rounds/${lent.query}`);
  const answers = region(page, "Independent answers");
  await answers.getByText("The view of free.").waitFor();
  await page.goto(page.url().replace(lent.query, own.query));
  await answers.getByText("its text is gone").waitFor();
  await button(page, "Approve and publish").waitFor();
  await look(page, "cases-gone");
});
