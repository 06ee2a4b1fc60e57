import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { federation, look, markup, open, scratchFile } from "./kit.js";

const region = (page, name) => page.getByRole("region", { name, exact: true });
const button = (within, name) => within.getByRole("button", { name, exact: true });
const finding = (file, quote, severity, title, body = "") => ({ file, line: 1, quote, severity, title, body });

/** Returns a repository whose one commit has the files before, and whose working tree those after. */
async function repository(before, after) {
  const dir = dirname(await scratchFile("README", ""));
  const write = async (files) => {
    for (const [name, content] of Object.entries(files)) await writeFile(join(dir, name), content);
  };
  await write(before);
  for (const args of [["init", "-b", "main"], ["add", "."], ["commit", "-m", "Begin"]]) {
    execFileSync("git", ["-c", "user.name=Ana", "-c", "user.email=ana@example.org", ...args], { cwd: dir, env: { ...process.env, GIT_CONFIG_GLOBAL: "/dev/null" } });
  }
  await write(after);
  return dir;
}

/** Adds an agent whose model reads main.py, and then says what reply returns for its instructions. */
async function addModel(t, node, name, reply) {
  const model = createServer(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(404).end();
    const { messages, tools } = JSON.parse(Buffer.concat(await request.toArray()));
    const delta = tools && messages.at(-1).role !== "tool"
      ? { tool_calls: [{ index: 0, id: "c", type: "function", function: { name: "ReadFile", arguments: `{"path":"main.py"}` } }] }
      : { content: reply(messages[0].content) };
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(`data: ${JSON.stringify({ choices: [{ delta, finish_reason: delta.content ? "stop" : "tool_calls" }] })}\n\ndata: [DONE]\n\n`);
  }).listen(0, "127.0.0.1");
  t.after(() => model.close().closeAllConnections());
  await once(model, "listening");
  await node.moot("agent", "add", name, "--runtime", "openai", "--url", `http://127.0.0.1:${model.address().port}`, "--model", "m");
}

test("a review shows its findings at their lines, to accept or dismiss", async (t) => {
  const [ana, bo] = await federation("ana", "bo");
  const main = "from calc import ratio\n\nprint(ratio(1, 0))\n";
  const dir = await repository(
    { "calc.py": "def ratio(a, b):\n    if b == 0:\n        return 0\n    return a // b\n", "main.py": main },
    { "calc.py": "def ratio(a, b):\n    return a / b\n", "<b class=planted>.txt": `${markup}\nzero\u200bwidth\n`, "yarn.lock": "x\n" });
  await addModel(t, ana, "finder", () => JSON.stringify({ findings: [
    finding("calc.py", "return a / b", "high", `Division by zero ${markup}`, `The check of \`b\` is **gone**. ${markup}`),
    finding("calc.py", "if b == 0:", "medium", "The guard is removed"),
    finding("main.py", "print(ratio(1, 0))", "low", "A caller passes zero"),
    finding("calc.py", "eval(x)", "high", "Invented")] }));
  await addModel(t, bo, "checker", (task) => JSON.stringify(task.includes("Try to refute")
    ? { verdicts: [1, 2, 3].map((n) => ({ finding: n, reason: "main.py passes 0.", file: "", quote: "", verdict: "holds" })) } : { findings: [] }));
  await bo.moot("offer", "publish", "--agent", "checker", "--topic", "general");

  const page = await open(t, ana, "rounds", { expected: /status of 4/ });
  await page.getByRole("checkbox", { name: "bo/checker" }).waitFor();
  await page.getByLabel("Directory").fill(dir);
  await page.getByLabel("Review a change in it").check();
  await page.getByLabel("Range").fill("nowhere");
  await button(page, "Ask").click();
  await page.getByRole("alert").getByText("knows no commit").waitFor();
  await look(page, "review-ask");
  await page.getByLabel("Range").fill("HEAD");
  await button(page, "Ask").click();
  await region(page, "Confirm the panel").getByText("can keep").waitFor();
  await region(page, "Confirm the panel").getByText(dir).waitFor();
  await page.getByText("zeroU+200Bwidth").waitFor();
  await look(page, "review-confirm");
  await button(page, "Send to this panel").click();

  await page.getByText("3 findings in 2 files: 1 high, 1 medium, 1 low.").waitFor();
  const [division, guard, caller] = [`Division by zero ${markup}`, "The guard is removed", "A caller passes zero"].map((title) => region(page, title));
  const lineAbove = (card) => card.evaluate((e) => e.parentElement.previousElementSibling.textContent);
  assert.equal(await lineAbove(division), "2+    return a / b");
  assert.equal(await lineAbove(guard), "2-    if b == 0:");
  assert.equal(await caller.locator(".quoted").textContent(), "3 print(ratio(1, 0))");
  await division.getByText("Raised by ana/finder. Confirmed by bo/checker: main.py passes 0.").waitFor();
  for (const folded of ["Dropped: 1", "Left out: 1", /^Reads: /, "Raises 4 findings", "Judges 3 findings"]) await page.getByText(folded).click();
  for (const words of ["Its quotation is not in that file", "yarn.lock a lock file", "ana/finder reads main.py", "Holds: main.py passes 0."]) await page.getByText(words).first().waitFor();
  assert.doesNotMatch(await page.locator("main").textContent(), /"findings"|Ask the chair/);

  await button(division, "Accept").click();
  await division.getByText("Accepted").waitFor();
  await button(guard, "Dismiss").click();
  await look(page, "review-draft");
  await page.keyboard.type("Callers check it\n");
  await button(guard, "Restore").waitFor();
  assert.deepEqual((await ana.moot("review", "dismissed")).dismissed.map((f) => f.why), ["Callers check it"]);
  await button(page, "Approve and publish").click();
  await region(page, "Answer").waitFor();
  await page.getByRole("link", { name: "Scores" }).click();
  await page.getByRole("row", { name: "ana/finder" }).getByText("1 accepted, 1 dismissed").waitFor();
  await look(page, "review-scores");
  await page.goBack();
  await button(guard, "Restore").click();
  await button(guard, "Accept").waitFor();
  assert.equal(await lineAbove(guard), "2-    if b == 0:");

  // With neither the node's memory nor the repository, a finding has only its own code.
  await page.close();
  await ana.stop();
  await rm(join(dir, ".git"), { recursive: true });
  const later = await open(t, await ana.start(), page.url().split("#/")[1], { expected: /status of 4/ });
  await later.getByText("The diff cannot be shown").waitFor();
  assert.equal(await region(later, "The guard is removed").locator(".quoted").textContent(), "-    if b == 0:");
  await look(later, "review-gone");
});

test("a question can be given a repository", async (t) => {
  const [cy] = await federation("cy");
  await addModel(t, cy, "reader", () => "It prints one.");
  const page = await open(t, cy, "rounds");
  await page.getByLabel("Question", { exact: true }).fill("What does it print?");
  await page.getByLabel("Directory").fill(await repository({ "main.py": "print(1)\n" }, {}));
  await page.getByRole("checkbox", { name: "cy/reader" }).check();
  await button(page, "Ask").click();
  await region(page, "Draft").getByText("It prints one.").waitFor();
  await page.getByText("Reads: 1").click();
  await page.getByText("cy/reader reads main.py").waitFor();
});

test("a change of 2,000 files builds only what is looked at", async (t) => {
  const [dee] = await federation("dee");
  const files = Object.fromEntries(Array.from({ length: 1999 }, (_, i) => [`f${i}.txt`, `file ${i}\n`]));
  files["long.txt"] = Array.from({ length: 5000 }, (_, i) => `line ${i + 1};\n`).join("");
  const dir = await repository({}, files);
  await dee.addAgent("finder", JSON.stringify({ findings: [finding("long.txt", "line 3000;", "low", "Far down")] }));
  const page = await open(t, dee, "rounds");
  await page.getByLabel("Directory").fill(dir);
  await page.getByLabel("Review a change in it").check();
  await page.getByRole("checkbox", { name: "dee/finder" }).check();
  await button(page, "Ask").click();
  await page.locator(".diff .file:first-child .finding").waitFor();
  assert.deepEqual([await page.locator(".diff .file").count(), await page.locator(".line").count()], [21, 25]);
  await look(page, "review-large");
  await page.getByText("Show 400 of 2987 more lines").click();
  await page.getByText("line 400;").waitFor();
  await page.getByText("Show 1979 more files").click();
  await page.getByText("f999.txt", { exact: true }).click();
  await page.getByText("file 999", { exact: true }).waitFor();
});

test("a fix shows its patches side by side, to apply and take back", async (t) => {
  const [eve] = await federation("eve");
  const dir = await repository({ "sum.sh": "echo $((3 - 2))\n", "check.sh": '[ "$(sh sum.sh)" = 5 ]\n' }, {});
  const edit = (path, old, replacement) => JSON.stringify({ summary: `I have changed it. ${markup}`, edits: [{ path, old, new: replacement }] });
  await eve.addAgent("right", edit("sum.sh", "-", "+"));
  await eve.addAgent("cheat", edit("check.sh", "5", "1"));
  const page = await open(t, eve, "rounds");
  await page.getByLabel("Question", { exact: true }).fill("The sum is wrong");
  await page.getByLabel("Directory").fill(dir);
  await page.getByLabel("Tests").fill("sh check.sh");
  await page.getByLabel("Fewest answers").fill("2");
  for (const name of ["eve/right", "eve/cheat"]) await page.getByRole("checkbox", { name }).check();
  await button(page, "Ask").click();
  const [right, cheat] = ["right", "cheat"].map((name) => region(page, `Patch of eve/${name}`));
  await right.getByText("Chosen").waitFor();
  await right.getByText("echo $((3 + 2))").waitFor();
  await cheat.getByText("It does not pass the tests as they were.").waitFor();
  await look(page, "fix");
  await button(right, "Apply").click();
  await right.getByText("Applied").waitFor();
  assert.equal(await readFile(join(dir, "sum.sh"), "utf8"), "echo $((3 + 2))\n");

  await page.getByRole("link", { name: "Patches" }).click();
  await page.getByRole("heading", { name: "Patches", level: 1 }).waitFor();
  await look(page, "fix-patches");
  await button(right, "Undo").click();
  await button(right, "Apply").waitFor();
  assert.equal(await readFile(join(dir, "sum.sh"), "utf8"), "echo $((3 - 2))\n");
});
