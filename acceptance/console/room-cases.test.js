// Rooms when hosts go away, people are needed and words are taken back.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import http from "node:http";
import net from "node:net";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { binary, federation, look, markup, open, scratchFile, start } from "./kit.js";

const [ana, bo, cy] = await federation("ana", "bo", "cy");
const refusals = /Failed to load resource/;

async function room(host, name, ...guests) {
  await host.moot("room", "create", name);
  for (const guest of guests) await host.moot("room", "add", name, guest.name);
}

const row = (page, text) => page.locator(".room-message").filter({ has: page.locator(":scope > div > :not(.answers)", { hasText: text }) });
const texts = async (node, name) => (await node.moot("api", "GET", `/v1/rooms/${name}/messages`)).entries.filter((e) => !e.event).map((e) => e.text);

async function say(page, text) {
  await page.getByRole("textbox", { name: "Message" }).fill(text);
  await page.keyboard.press("Enter");
}

test("a mention marks the tab, tells the desktop, and is read in every front end", async (t) => {
  await room(ana, "design", cy);
  const page = await open(t, cy, "agents");
  await page.context().grantPermissions(["notifications"]);
  // A headless browser has neither a desktop nor a way to hide a tab.
  await page.evaluate(() => {
    window.told = [];
    window.Notification = Object.assign(function (title, { body }) { window.told.push(`${title}: ${body}`); }, { permission: "granted" });
    window.hide = (hidden) => {
      Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
      document.hasFocus = () => !hidden;
      document.dispatchEvent(new Event("visibilitychange"));
    };
  });
  await page.getByRole("heading", { name: "Agents" }).first().waitFor();
  await page.evaluate(() => window.hide(true));
  const asking = await open(t, ana, "rooms/design");
  await say(asking, `Thoughts @cy? ${markup}`);
  await page.waitForFunction(() => document.title.startsWith("(1) ") && window.told.length > 0);
  assert.deepEqual(await page.evaluate(() => window.told), [`ana wrote to you in design: Thoughts @cy? ${markup}`]);
  await page.evaluate(() => window.hide(false));
  await page.getByRole("link", { name: /^Inbox ?1$/ }).click();
  const notice = page.getByRole("navigation", { name: "Unread" }).getByRole("link", { name: "ana wrote to you in design" });
  await notice.waitFor();
  await look(page, "inbox-unread");
  await notice.click();
  await page.waitForFunction(() => document.title === "Rooms · moot");
  assert.equal((await cy.moot("inbox")).unread, 0);

  await row(page, "Thoughts").getByRole("button", { name: "Reply" }).click();
  await page.locator("input[type=file]").setInputFiles(await scratchFile("plan.md", "Ship on Friday.\n"));
  await page.getByRole("button", { name: "Remove plan.md" }).waitFor();
  await look(page, "room-replying");
  await say(page, "Here is a plan.");
  const reply = row(asking, "Here is a plan.");
  await reply.getByRole("button", { name: "↳ ana: Thoughts @cy?" }).waitFor();
  await reply.getByText("to ana").waitFor();
  const [saved] = await Promise.all([asking.waitForEvent("download"), reply.getByRole("button", { name: "plan.md" }).click()]);
  assert.equal(String((await once(await saved.createReadStream(), "data"))[0]), "Ship on Friday.\n");
  await look(asking, "room-thread");

  await page.getByRole("link", { name: "Search" }).click();
  await page.getByLabel("Words to find").fill("THOUGHTS");
  await page.keyboard.press("Enter");
  const hit = page.getByRole("navigation", { name: "Results" }).getByRole("link", { name: "ana in design" });
  await hit.waitFor();
  await look(page, "search");
  await hit.click();
  await page.locator(".room-message:focus", { hasText: "Thoughts" }).waitFor();

  asking.once("dialog", (dialog) => dialog.accept());
  await row(asking, "Thoughts").getByRole("button", { name: "Retract" }).click();
  await asking.getByText("models that have read it").waitFor();
  for (const each of [asking, page]) {
    await each.getByRole("button", { name: "↳ ana: [retracted]" }).waitFor();
    assert.equal(await each.getByRole("log").getByText("Thoughts").count(), 0);
  }
  await look(asking, "room-retracted");
});

test("a member that only the relay reaches is a member like any other", async (t) => {
  // Both nodes know the relay by a name that only their proxy can resolve, so neither learns an address.
  const home = dirname(await scratchFile("relay", ""));
  const proxy = http.createServer().on("connect", async (_request, client) => {
    const relay = net.connect(Number(await readFile(join(home, "relay-port"), "utf8")), "127.0.0.1", () => client.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const [from, to] of [[client, relay], [relay, client]]) from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  const [hub, dee] = await Promise.all(["hub", "dee"].map((name) => start(name, `http://127.0.0.1:${proxy.address().port}`)));
  const args = ["--federation", (await hub.moot("status")).federation, "--listen", "127.0.0.1:0", "--public-url", "wss://relay.test:443"];
  const relay = spawn(binary, ["relay", "serve", "--json", "--home", home, ...args], { stdio: ["ignore", "pipe", "ignore"] });
  t.after(() => (relay.kill("SIGKILL"), proxy.close()));
  await hub.moot("relay", "add", JSON.parse((await once(relay.stdout, "data"))[0]).url);
  await dee.moot("join", (await hub.moot("invite")).ticket);
  await room(hub, "distant", dee);
  const page = await open(t, dee, "rooms/distant");
  await page.locator("input[type=file]").setInputFiles(await scratchFile("notes.txt", "From behind a proxy.\n"));
  await page.getByRole("button", { name: "Remove notes.txt" }).waitFor();
  await say(page, "@hub from afar");
  await row(page, "from afar").getByText("hub: delivered").waitFor();
  const { message, attachments } = await hub.moot("room", "log", "distant");
  assert.equal((await hub.moot("room", "save", "distant", attachments[0].digest, join(home, "saved"))).size, 21);
  await hub.moot("room", "say", "distant", "heard", "--reply-to", message);
  await row(page, "heard").getByText("to dee").waitFor();
  assert.equal((await dee.moot("ping", "hub")).path, "relay");
});

test("three quick lines over a slow link are three messages, and a refused one can be mended", async (t) => {
  await room(ana, "quick");
  const page = await open(t, ana, "rooms/quick", { expected: refusals });
  const gate = {};
  gate.promise = new Promise((resolve) => (gate.resolve = resolve));
  await page.route(/\/messages$/, (route) => gate.promise.then(() => route.continue()));
  await page.getByRole("textbox", { name: "Message" }).focus();
  await page.keyboard.type("one\ntwo\nthree\n");
  await page.getByText("Sending: three").waitFor();
  gate.resolve();
  await row(page, "three").waitFor();
  assert.deepEqual(await texts(ana, "quick"), ["one", "two", "three"]);

  await say(page, "@nobody four");
  await page.getByRole("alert").getByText("type @ to see the names").waitFor();
  await look(page, "room-not-sent");
  await page.getByRole("button", { name: "Edit" }).click();
  assert.equal(await page.getByRole("textbox", { name: "Message" }).inputValue(), "@nobody four");
});

test("a Bcc is shown to its sender and its recipient, and to nobody else", async (t) => {
  await room(ana, "blind", bo, cy);
  const [sender, recipient] = [await open(t, ana, "rooms/blind"), await open(t, bo, "rooms/blind")];
  await sender.getByRole("button", { name: "Bcc" }).click();
  await sender.getByRole("textbox", { name: "Bcc" }).fill("bo");
  await say(sender, "between us");
  await row(recipient, "between us").getByText("bcc bo").waitFor();
  await row(recipient, "between us").getByRole("button", { name: "Reply" }).click();
  await say(recipient, "understood");
  await sender.reload();
  await row(sender, "between us").getByText("bo: delivered").waitFor();
  await row(sender, "understood").getByText("bcc ana").waitFor();
  await look(sender, "room-bcc");
  const third = await open(t, cy, "rooms/blind");
  await bo.moot("room", "say", "blind", "for all");
  await row(third, "for all").waitFor();
  assert.deepEqual([await texts(cy, "blind"), (await cy.moot("api", "GET", "/v1/rooms/blind/aside")).bccs], [["for all"], []]);
});

test("whoever began a chain of hand-offs sees where it failed", async (t) => {
  await room(ana, "chain", bo, cy);
  await ana.addAgent("writer", "@checker over to you");
  await bo.moot("agent", "add", "checker", "--runtime", "command", "--command", "false");
  await ana.moot("room", "add", "chain", "writer");
  await bo.moot("room", "add", "chain", "checker");
  const page = await open(t, cy, "rooms/chain");
  await page.getByRole("button", { name: "Members · 5" }).waitFor();
  await say(page, "@writer begin");
  await row(page, "over to you").getByText("bo/checker: failed").waitFor();
  await look(page, "room-hand-off");
});

test("a removed member and a closed room stay readable", async (t) => {
  await room(ana, "ending", bo, cy);
  await ana.moot("room", "say", "ending", "last words");
  const [host, removed, guest] = [await open(t, ana, "rooms/ending", { expected: refusals }), await open(t, cy, "rooms/ending"), await open(t, bo, "rooms/ending")];
  await row(guest, "last words").waitFor();
  await host.getByRole("button", { name: "Members · 3" }).click();
  host.once("dialog", (dialog) => dialog.accept());
  await look(host, "room-members");
  await host.getByRole("button", { name: "Remove cy" }).click();
  await removed.getByText("You are out of this room").waitFor();
  await ana.moot("room", "delete", "ending", "--yes");
  await guest.getByText("The room is closed").waitFor();
  await guest.reload();
  for (const page of [removed, guest]) {
    await row(page, "last words").waitFor();
    assert.ok(await page.getByRole("textbox", { name: "Message" }).isHidden());
  }
  await look(guest, "room-closed");
});

test("a message for a host that is away stays queued through a reload, and is posted once", async (t) => {
  await room(bo, "away", ana);
  const page = await open(t, ana, "rooms/away");
  await page.getByText("bo added ana").waitFor();
  await bo.stop();
  await say(page, "are you there?");
  await row(page, "are you there?").getByText("queued for the host").waitFor();
  await page.reload();
  await row(page, "are you there?").getByText("queued for the host").waitFor();
  assert.equal((await ana.moot("room", "log", "away", "--all")).queued, true);
  await look(page, "room-queued");
  await bo.start();
  await row(page, "are you there?").getByText("posted").waitFor();
  assert.deepEqual(await texts(ana, "away"), ["are you there?"]);
});

test("a revoked member is told so", async (t) => {
  const page = await open(t, cy, "rooms/design", { expected: refusals });
  await page.getByRole("textbox", { name: "Message" }).waitFor();
  await ana.moot("member", "revoke", "cy");
  await page.getByText("it was revoked").waitFor();
  assert.ok(await page.getByRole("textbox", { name: "Message" }).isHidden());
  await look(page, "room-revoked");
});

test("a room is given a standby, transferred, and adopted when its host is lost", async (t) => {
  await room(ana, "moving", bo);
  const approve = async (node, kind) => {
    const inbox = await open(t, node, "inbox", { expected: refusals }); // its node is stopped later
    await inbox.getByText(kind, { exact: true }).waitFor();
    await inbox.getByRole("button", { name: "Approve" }).click();
  };
  const page = await open(t, ana, "rooms/moving", { expected: refusals });
  await say(page, "before the move");
  await page.getByRole("button", { name: /^Members/ }).click();
  const hosting = page.getByRole("group", { name: "Hosting" });
  const ask = async (name, button) => {
    await hosting.getByLabel("Member whose node is asked").fill(name);
    await hosting.getByRole("button", { name: button }).click();
  };
  await ask("bo", "Ask to take over");
  await page.getByText("moving to bo").waitFor();
  await approve(bo, "Take over a room");
  await hosting.getByText("Host: bo. Standby: none.").waitFor();
  await hosting.getByRole("button", { name: "Adopt" }).waitFor();
  await ask("ana", "Ask to stand by");
  await hosting.getByText("ana is asked to stand by").waitFor();
  await approve(ana, "Stand by for a room");
  await hosting.getByText("Standby: ana.").waitFor();
  await look(page, "room-hosting");

  page.on("dialog", (dialog) => dialog.accept());
  await hosting.getByRole("button", { name: "Adopt" }).click();
  await hosting.getByText("still answers").waitFor();
  await bo.stop();
  await say(page, "while it is lost");
  await hosting.getByRole("button", { name: "Adopt" }).click();
  await hosting.getByText("Host: ana.").waitFor();
  await row(page, "while it is lost").getByText("posted").waitFor();
  assert.deepEqual(await texts(ana, "moving"), ["before the move", "while it is lost"]);
  await bo.start();
});
