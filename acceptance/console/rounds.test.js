import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { test } from "node:test";
import { federation, look, markup, open, scratchFile } from "./kit.js";

const [[ana, bo, cy], [dee]] = await Promise.all([federation("ana", "bo", "cy"), federation("dee")]);

const region = (page, name) => page.getByRole("region", { name, exact: true });
const button = (page, name) => page.getByRole("button", { name, exact: true });

async function choose(page, label, file) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, label).click()]);
  await chooser.setFiles(file);
}

test("ask, watch, approve and verify", async (t) => {
  const page = await open(t, ana, "rounds", { expected: /status of 4/ });
  await page.getByText("Nobody to ask yet").waitFor();
  await look(page, "rounds-empty");

  // Cy's agent answers only while the gate has something in it.
  const gate = await scratchFile("gate", "open");
  const late = await scratchFile("reply", "The keys are fine. **The cache is cold**: each deploy starts new pods with empty memory.\n\n- Misses fall off within ten minutes\n- A restart without a release does the same");
  await cy.moot("agent", "add", "ops", "--runtime", "command", "--command", `sh ${await scratchFile("agent", `until [ -s ${gate} ]; do sleep 0.05; done; cat ${late}`)}`);
  await bo.addAgent("reviewer", `The key includes the **build id**, in \`cache/key.go\`.\n\n${markup} ![chart](http://127.0.0.1:1/chart.png) [run](javascript:void(0))`);
  const draft = "Warm the cache before a deploy takes traffic.\n\nThe panel disagrees on the cause:\n- bo/reviewer: the key includes the build id.\n- cy/ops: new pods start cold.\n\n[hidden]: <in Markdown>\nzero\u200bwidth";
  await ana.addAgent("editor", draft);
  await bo.moot("offer", "publish", "--agent", "reviewer", "--topic", "general");
  await cy.moot("offer", "publish", "--agent", "ops", "--topic", "general");
  await writeFile(gate, "");
  for (const name of ["bo/reviewer", "cy/ops"]) await page.getByRole("checkbox", { name }).waitFor();

  const question = `Why does the cache miss after a deploy? ${markup}`;
  await page.getByLabel("Question", { exact: true }).fill(question);
  await page.getByLabel("Chair").selectOption("editor");
  await choose(page, "Attach files", { name: "<b class=planted>.log", mimeType: "text/plain", buffer: Buffer.from("miss rate 0.93\n") });
  await button(page, "Remove <b class=planted>.log").waitFor();
  await page.getByText("text, 15 B").waitFor();
  await look(page, "rounds-ask");
  await page.getByLabel("Method").selectOption("debate");
  await page.getByLabel("Fewest answers").fill("2");
  await page.getByLabel("Question", { exact: true }).press("Control+Enter");

  await region(page, "Confirm the panel").getByText("cy/ops").waitFor();
  assert.equal(await page.getByRole("heading", { level: 1 }).textContent(), question);
  await look(page, "rounds-confirm");
  await button(page, "Send to this panel").press("Enter");

  const answers = region(page, "Independent answers");
  await answers.locator("strong", { hasText: "build id" }).waitFor();
  await answers.getByText(markup).waitFor();
  await answers.getByText("Working…").waitFor();
  assert.deepEqual(await answers.locator("a, img").evaluateAll((all) => all.map((e) => e.href)), ["http://127.0.0.1:1/chart.png"]);
  // In one step, since a card is replaced when its turn is signed.
  const tops = await answers.evaluate((section) => [...section.querySelectorAll(".card")].map((card) => card.getBoundingClientRect().y));
  assert.deepEqual(tops, [tops[0], tops[0]], "the turns stand side by side");
  await look(page, "rounds-watch");
  await writeFile(gate, "open");

  assert.equal(await region(page, "Draft").locator(".verbatim").textContent(), draft.replace("\u200b", "U+200B"));
  await region(page, "Responses to each other").getByText("The cache is cold").waitFor();
  await look(page, "rounds-draft");
  await button(page, "Approve and publish").click();
  await region(page, "Answer").waitFor();
  await look(page, "rounds-answer");

  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the bundle").click()]);
  const bundle = await readFile(await download.path(), "utf8");
  assert.equal((await cy.moot("verify", await download.path())).answer, draft);

  await ana.moot("room", "create", "answers");
  await page.getByText("Post it to a room").click();
  await page.getByRole("combobox", { name: "Room" }).selectOption({ label: "ana/answers" });
  await page.getByRole("button", { name: "Post", exact: true }).click();
  await page.getByRole("link", { name: "ana/answers" }).waitFor();
  const posted = await ana.moot("room", "log", "answers");
  assert.deepEqual([posted.text.endsWith(draft), posted.attachments[0].size], [true, Buffer.byteLength(bundle)]);

  await page.getByRole("link", { name: "Verify", exact: true }).click();
  const drop = await page.evaluateHandle((content) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([content], "<b class=planted>.json"));
    return transfer;
  }, bundle);
  await page.dispatchEvent(".drop", "drop", { dataTransfer: drop });
  await page.getByText("<b class=planted>.json verifies").waitFor();
  await page.getByText("That federation is the one you named.").waitFor();
  await look(page, "rounds-verify");

  await choose(page, "Choose a file", await scratchFile("changed.json", bundle.replace("Warm the cache", "Drop the cache")));
  await page.getByText("changed.json is not verified").waitFor();
  await look(page, "rounds-not-verified");
});

test("a draft that is revised under the reader is not approved unread, and can be rejected", async (t) => {
  const reply = await scratchFile("reply", "First draft.");
  await bo.moot("agent", "add", "reviser", "--runtime", "command", "--command", `cat ${reply}`);
  await bo.addAgent("helper", "An opinion.");
  const { query } = await bo.moot("ask", "Which draft?", "--with", "helper", "--chair", "reviser");
  const page = await open(t, bo);
  await page.getByRole("link", { name: "Which draft?" }).click();
  await region(page, "Draft").getByText("First draft.").waitFor();

  await writeFile(reply, "Second draft.");
  await bo.moot("round", "say", query, "Try again.");
  await button(page, "Read the new draft").waitFor();
  assert.equal(await button(page, "Approve and publish").count(), 0);
  await button(page, "Read the new draft").click();
  await page.getByText("Second draft.").waitFor();

  await writeFile(reply, "Third draft.");
  await page.getByText("Ask the chair to revise").click();
  await page.getByLabel("What should change").fill("Once more.");
  // The draft that the reader asks for needs no notice, even if it overtakes the answer to their remark.
  await page.route(/\/remarks$/, (route) => route.fetch());
  await button(page, "Send to the chair").click();
  await page.locator(".verbatim", { hasText: "Third draft." }).waitFor();

  page.once("dialog", (dialog) => dialog.accept());
  await button(page, "Reject").click();
  await region(page, "Cancelled").waitFor();
  assert.equal((await bo.moot("round", "list")).rounds[0].state, "cancelled");
});

test("a follow-up keeps a transcript, and another federation's bundle is called that", async (t) => {
  await dee.addAgent("helper", "An opinion.");
  const { bundle } = await dee.moot("ask", "First question?", "--yes");
  const page = await open(t, dee);
  await page.getByRole("link", { name: "First question?" }).click();
  await page.getByRole("link", { name: "Ask a follow-up" }).click();
  await page.getByRole("checkbox", { name: "dee/helper" }).check();
  await page.getByRole("checkbox", { name: "Keep a transcript" }).check();
  await button(page, "Ask").click();
  await page.getByRole("alert").getByText("no question yet").waitFor();
  await page.keyboard.type("And then?");
  await button(page, "Ask").click();
  await button(page, "Approve and publish").click();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download the transcript").click()]);
  assert.match(await readFile(await download.path(), "utf8"), /An opinion/);

  const stranger = await open(t, cy, "rounds/verify");
  await choose(stranger, "Choose a file", bundle);
  await stranger.getByText("Not your federation").waitFor();
  await stranger.getByText("the root is not pinned").waitFor();
});

test("the form says what each file becomes, and holds a secret back", async (t) => {
  const [eve, fay] = await federation("eve", "fay");
  await fay.addAgent("reviewer", "Do not commit that.");
  await fay.moot("offer", "publish", "--agent", "reviewer", "--topic", "general");
  const page = await open(t, eve, "rounds", { expected: /status of 4/ });
  await page.getByRole("checkbox", { name: "fay/reviewer" }).check();
  await page.getByLabel("Question", { exact: true }).fill("Review this");

  await choose(page, "Attach files", { name: "spec #1.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF-1.4\n") });
  await page.getByText("a PDF, 9 B").waitFor();
  await button(page, "Ask").click();
  await page.getByText("cannot read spec #1.pdf").waitFor();
  await button(page, "Remove spec #1.pdf").click();

  const diff = `--- /dev/null\n+++ b/.env\n@@ -0,0 +1 @@\n+DB_PASSWORD=${crypto.randomUUID()}\n`;
  await choose(page, "Attach files", { name: "change.diff", mimeType: "text/plain", buffer: Buffer.from(diff) });
  await button(page, "Ask").click();
  await page.getByText("would go to fay/reviewer: .env").waitFor();
  await look(page, "rounds-secret");
  await page.getByRole("checkbox", { name: "secret in .env" }).check();
  await button(page, "Ask").click();
  await region(page, "Attachments").getByText("a diff of 1 file").waitFor();
  await region(page, "Draft").getByText("Do not commit that.").waitFor();
});

test("a vote shows who chose what, and what it took", async (t) => {
  const [eve] = await federation("eve");
  for (const [name, reply] of [["one", "The answer is B."], ["two", "A"], ["three", "**B**"]]) await eve.addAgent(name, reply);
  const page = await open(t, eve, "rounds");
  await page.getByLabel("Question", { exact: true }).fill("Is it safe?");
  await page.getByLabel("Method").selectOption("vote");
  await page.getByLabel("Choices").fill(`no\n\nyes ${markup}\n`);
  await page.getByLabel("Fewest answers").fill("3");
  await button(page, "Ask").click();
  const draft = region(page, "Draft");
  assert.equal(await draft.locator(".verbatim").textContent(), `B. yes ${markup}\n\n2 of 3 chose B, 1 chose A.`);
  assert.equal(await draft.getByLabel("Votes for B").getAttribute("value"), "2");
  await draft.getByText("3 calls, tokens unknown, cost unknown").waitFor();
  await look(page, "rounds-vote");
});

test("scores, and an evaluation's accuracy against its cost", async (t) => {
  const [fay] = await federation("fay");
  const page = await open(t, fay, "rounds/scores");
  await page.getByText("No scores yet").waitFor();
  for (const [name, reply] of [["sure", "A"], ["contrary", "B"], ["vague", "Who knows?"]]) await fay.addAgent(name, reply);
  const lines = ["A", "A", "A", "B"].map((answer, i) => JSON.stringify({ question: `Number ${i}?`, choices: ["this", "that"], answer }));
  await fay.moot("eval", await scratchFile("quiz.jsonl", lines.join("\n")), "--with", "sure,contrary,vague");
  const report = region(page, "quiz.jsonl");
  await report.getByText("is not shown to differ from fay/sure").waitFor();
  const heights = await report.getByRole("img", { name: "Accuracy against calls" }).locator("circle").evaluateAll((all) => all.map((c) => c.cy.baseVal.value));
  assert.ok(heights[0] < heights[1] && heights[1] < heights[2] && heights[3] === heights[0], `the points stand at ${heights}`);
  await page.getByRole("row").nth(1).filter({ hasText: /^fay\/sure.*3 of 4/ }).waitFor();
  await look(page, "rounds-scores");
});

test("text appears as it is written", async (t) => {
  const [eve] = await federation("eve");
  let say;
  const model = createServer((_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    say = (content) => response.write(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);
    say("<think>private</think>So far");
  }).listen(0, "127.0.0.1");
  t.after(() => model.close().closeAllConnections());
  await once(model, "listening");
  await eve.moot("agent", "add", "slow", "--runtime", "openai", "--url", `http://127.0.0.1:${model.address().port}`, "--model", "m");

  const page = await open(t, eve, "rounds");
  await page.getByLabel("Question", { exact: true }).fill("What holds?");
  await page.getByLabel("Question", { exact: true }).press("Control+Enter");
  const answers = region(page, "Independent answers");
  await answers.getByText("So far", { exact: true }).waitFor();
  say(` ${markup}`);
  await answers.getByText(markup).waitFor();
  await look(page, "rounds-writing");
});
