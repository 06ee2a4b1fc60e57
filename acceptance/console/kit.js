// What the console's tests share: throwaway nodes of the built binary, and a signed-in
// page that fails its test on any console error, policy violation or foreign request.
//
//   MOOT_TEST_BINARY   the binary (default: bin/moot)
//   MOOT_CHROMIUM      the browser (default: /usr/bin/chromium)
//   MOOT_SCREENSHOTS   a directory for screenshots; without it none are taken
//   MOOT_WEB_FROM_DISK serve the page's files from the checkout, not from the binary

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
export const binary = process.env.MOOT_TEST_BINARY ?? join(root, "bin/moot");

/** Markup that would leave an element or a request behind, were it taken for markup. */
export const markup = `<img src=x class=planted><script>document.title="planted"</script>`;

const patienceMS = 45_000;
const scratch = await mkdtemp(join(tmpdir(), "moot-console-"));
const nodes = [];
let browser;

after(async () => {
  await (await browser)?.close();
  await Promise.all(nodes.map((node) => node.stop()));
  await rm(scratch, { recursive: true, force: true });
});

/** Writes a file that lasts as long as the tests, and returns its path. */
export async function scratchFile(name, content) {
  const path = join(await mkdtemp(join(scratch, "file-")), name);
  await writeFile(path, content);
  return path;
}

class Node {
  constructor(name, home, proxy) {
    Object.assign(this, { name, home, proxy });
  }

  async start() {
    const args = ["up", "--foreground", "--json", "--name", this.name, "--home", this.home, ...(this.proxy ? ["--no-listen"] : ["--listen", "127.0.0.1:0"])];
    const env = this.proxy && { ...process.env, HTTPS_PROXY: this.proxy, NO_PROXY: "", no_proxy: "" };
    const child = spawn(binary, args, { env, stdio: ["ignore", "pipe", "ignore"] });
    const exited = once(child, "exit");
    this.stop = () => (child.kill(), exited);
    await Promise.race([once(child.stdout, "data"), exited]);
    assert.equal(child.exitCode, null, `${this.name} did not start`);
    return this;
  }

  /** Runs a command that must succeed, and returns its JSON. */
  async moot(...args) {
    const running = promisify(execFile)(binary, ["--home", this.home, "--json", ...args], { timeout: patienceMS });
    running.child.stdin.end();
    const { stdout } = await running.catch((error) => assert.fail(`moot ${args.join(" ")}: ${error.stdout}${error.stderr}`));
    return JSON.parse(stdout);
  }

  /** Adds an agent that always says the same. */
  async addAgent(name, reply) {
    await this.moot("agent", "add", name, "--runtime", "command", "--command", `cat ${await scratchFile("reply", reply)}`);
  }
}

/** Starts a node. With a proxy, it listens nowhere and dials only through that. */
export async function start(name, proxy) {
  const node = new Node(name, await mkdtemp(join(scratch, "home-")), proxy);
  // A busy machine may take longer over a bid than the default allows.
  await writeFile(join(node.home, "config.toml"), `[ask]\nbid_window = "${patienceMS}ms"\n`, { mode: 0o600 });
  nodes.push(node);
  return node.start();
}

/** Starts a node of each name, in a federation whose root is the first. */
export async function federation(...names) {
  const started = await Promise.all(names.map((name) => start(name)));
  for (const node of started.slice(1)) await node.moot("join", (await started[0].moot("invite")).ticket);
  return started;
}

/** Returns an empty page, in a browser profile of its own that ends with the test. */
export async function newPage(t) {
  browser ??= chromium.launch({ executablePath: process.env.MOOT_CHROMIUM ?? "/usr/bin/chromium" });
  const context = await (await browser).newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB" });
  context.setDefaultTimeout(patienceMS);
  t.after(() => context.close());
  return context.newPage();
}

/**
 * Signs in to a node's console and opens a view, such as "rooms/dev". Console errors
 * that match `expected` pass. `via` is an origin that leads to the node.
 */
export async function open(t, node, view = "", { expected = /$^/, via } = {}) {
  const login = new URL((await node.moot("web")).url);
  const origin = via ?? login.origin;
  const page = await newPage(t);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  // The browser reports policy violations here too.
  page.on("console", (message) => {
    if (message.type() === "error" && !expected.test(message.text())) faults.push(`${message.text()} ${message.location().url}`);
  });
  page.on("request", (request) => new URL(request.url()).origin === origin || faults.push(`a request for ${request.url()}`));
  t.after(() => assert.deepEqual(faults, []));
  if (process.env.MOOT_WEB_FROM_DISK) await serveFromDisk(page);
  await page.goto(origin + login.pathname, { waitUntil: "commit" });
  await page.getByRole("navigation", { name: "Views" }).waitFor();
  if (view) await page.goto(`${page.url()}#/${view}`);
  return page;
}

async function serveFromDisk(page) {
  let policy;
  page.once("response", (login) => (policy = login.headers()["content-security-policy"]));
  await page.route(/\/console\/\w+\/(?!v1\/|logout)/, (route) => {
    const name = new URL(route.request().url()).pathname.split("/").slice(3).join("/") || "index.html";
    return route.fulfill({ path: join(root, "node/api/console/web", name), headers: { "content-security-policy": policy } });
  });
}

/** Checks that the page holds no planted markup and fits a phone, and takes its screenshots. */
export async function look(page, name) {
  assert.equal(await page.locator(".planted, body script").count(), 0, `${name}: text became markup`);
  for (const [device, width, height] of [["phone", 375, 740], ["desktop", 1280, 800]]) {
    await page.setViewportSize({ width, height });
    for (const colorScheme of process.env.MOOT_SCREENSHOTS ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: join(process.env.MOOT_SCREENSHOTS, `${name}-${device}-${colorScheme}.png`), fullPage: true, caret: "initial" });
    }
    const overflow = await page.evaluate(async () => {
      for (let frames = 0; frames < 2; frames++) await new Promise(requestAnimationFrame); // a view may redraw on a resize
      return document.documentElement.scrollWidth - innerWidth;
    });
    assert.ok(overflow <= 0, `${name} is ${overflow}px too wide for a ${device}`);
  }
}
