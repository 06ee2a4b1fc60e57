import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmod, readFile, stat } from "node:fs/promises";
import http from "node:http";
import net from "node:net";
import { dirname } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { binary, federation, look, newPage, open, scratchFile } from "./kit.js";

const [[ana], [bo]] = await Promise.all([federation("ana"), federation("bo")]);

async function listen(t, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

const signedInTo = (page, node) => page.getByRole("banner").getByText(node.name, { exact: true }).waitFor();

test("at a terminal, the browser is opened without the secret on a command line", { skip: process.platform !== "linux" }, async (t) => {
  const opened = await scratchFile("opened", "");
  const opener = await scratchFile("xdg-open", `#!/bin/sh\nprintf %s "$*" >${opened}\n`);
  await chmod(opener, 0o700);
  const env = { ...process.env, DISPLAY: ":none", PATH: `${dirname(opener)}:${process.env.PATH}`, MOOT_HOME: ana.home, MOOT: binary };
  const { stdout } = await promisify(execFile)("script", ["-qec", `"$MOOT" web && until [ -s ${opened} ]; do sleep 0.05; done`, "/dev/null"], { env, timeout: 45_000 });
  const path = await readFile(opened, "utf8");
  assert.equal((await stat(path)).mode & 0o077, 0);

  const page = await newPage(t);
  await page.goto(`file://${path}`, { waitUntil: "commit" });
  await signedInTo(page, ana);
  await page.reload();
  await signedInTo(page, ana);

  await page.goto(stdout.match(/http:\S+/)[0]);
  await page.getByText("You are signed out").waitFor();
  assert.equal(await page.evaluate(() => getComputedStyle(document.body).display), "grid", "the policy admits the page's style");
  await look(page, "signed-out");
});

test("another port gets nothing of a session, and two nodes keep theirs apart", async (t) => {
  const page = await open(t, ana, "", { expected: /status of 401/ });
  assert.equal(await page.evaluate(() => document.cookie), "");
  const other = await page.context().newPage();
  await other.goto((await bo.moot("web")).url, { waitUntil: "commit" });
  await signedInTo(other, bo);

  const cookies = [];
  const neighbour = await listen(t, http.createServer((request, response) => {
    cookies.push(request.headers.cookie);
    response.writeHead(200, { "Content-Type": "text/html", Connection: "close" }).end("<title>neighbour</title>");
  }));
  for (const path of ["/", "/console/"]) await other.goto(neighbour + path);
  assert.deepEqual(new Set(cookies), new Set([undefined]));
  assert.equal(await other.evaluate(() => localStorage.length), 0);

  await page.reload();
  await signedInTo(page, ana);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("moot web").waitFor();
  assert.equal((await page.reload()).status(), 401);
});

test("behind a proxy that cuts idle connections, the console stays connected", async (t) => {
  // MOOT_IDLE_SECONDS=300 also waits that long in earnest.
  const idleMS = 1000 * (process.env.MOOT_IDLE_SECONDS ?? 0);
  const cutoffMS = 60_000;
  const { port } = new URL((await ana.moot("status")).api);
  const sockets = new Set();
  const via = await listen(t, net.createServer((client) => {
    const node = net.connect(port, "127.0.0.1");
    for (const [from, to] of [[client, node], [node, client]]) {
      sockets.add(from);
      from.setTimeout(cutoffMS, () => from.destroy()).on("error", () => {}).on("close", () => to.destroy()).pipe(to);
    }
  }));
  const page = await open(t, ana, "", { via, expected: /net::ERR_/ });
  await page.getByText("Nobody to ask yet").waitFor();
  await page.evaluate(() => new MutationObserver(() => (window.wasAway ||= document.body.classList.contains("offline"))).observe(document.body, { attributes: true }));
  await page.waitForTimeout(idleMS);

  const watch = page.waitForRequest(/\/v1\/events\?.*cursor=/);
  for (const socket of sockets) socket.destroy();
  await ana.addAgent("late", "Hello.");
  assert.ok(new URL((await watch).url()).searchParams.get("wait_ms") <= cutoffMS / 2, "a watch is renewed before the cutoff");
  await page.getByRole("checkbox", { name: "ana/late" }).waitFor();
  assert.ok(!(await page.evaluate(() => window.wasAway)));
});

test("the frame says when the node is away, and that a restart has signed it out", async (t) => {
  const page = await open(t, bo, "", { expected: /net::ERR_|status of (401|503)/ });
  await page.getByText("Nobody to ask yet").waitFor();
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.equal(await page.evaluate(() => document.activeElement.localName), "main", "the first key skips to the content");
  await bo.stop();
  await page.getByText("The node does not answer").waitFor();
  await look(page, "away");
  await bo.start();
  await page.getByText("You are signed out").waitFor();
});
