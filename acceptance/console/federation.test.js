// The picture of the federation.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { test } from "node:test";
import { binary, federation, look, open, scratchFile } from "./kit.js";

const [ana, bo] = await federation("ana", "bo");

const address = (url) => new URL(url).host;

/** Starts a relay process, and has the root announce it. */
async function startRelay(t) {
  const home = dirname(await scratchFile("relay", ""));
  const args = ["relay", "serve", "--json", "--home", home, "--federation", (await ana.moot("status")).federation, "--listen", "127.0.0.1:0"];
  const child = spawn(binary, args, { stdio: ["ignore", "pipe", "ignore"] });
  const kill = () => child.kill("SIGKILL");
  t.after(kill);
  const [line] = await Promise.race([once(child.stdout, "data"), once(child, "exit")]);
  const { url } = JSON.parse(line);
  await ana.moot("relay", "add", url);
  return { url, kill };
}

/** Waits until the picture has the room's chip, with its epoch, within the card of its relay. */
function drawn(page, { room, epoch, relay }) {
  return page.waitForFunction(([room, epoch, relay]) => {
    const box = (kind, ...words) => [...document.querySelectorAll(kind)].find((g) => words.every((word) => g.textContent.includes(word)))?.getBoundingClientRect();
    const chip = box(".map-room:not(.interrupted)", room, `epoch ${epoch}`), card = box(".map-relay.connected", relay);
    return chip && card && chip.left > card.left && chip.right < card.right && chip.top > card.top && chip.bottom < card.bottom;
  }, [room, epoch, address(relay)]);
}

test("a room slides to another relay when its own is killed", async (t) => {
  const doomed = await startRelay(t);
  const page = await open(t, bo, "federation");
  await page.getByRole("table", { name: "Relays" }).getByRole("row", { name: `${address(doomed.url)} connected` }).waitFor();
  // With the nodes' own relays out of the way, the room can only start on the doomed one.
  for (const { url } of (await ana.moot("relay", "list")).relays) if (url !== doomed.url) await ana.moot("relay", "remove", url);
  await ana.moot("room", "create", "design");
  await ana.moot("room", "add", "design", "bo");
  // The room goes to a relay once bo has entered it, and only then may there be another.
  await page.getByRole("table", { name: "Rooms" }).getByRole("row", { name: /^design .* live/ }).waitFor();
  const standby = await startRelay(t);
  const before = await ana.moot("room", "show", "design");
  assert.equal(before.relay, doomed.url);
  await drawn(page, before);

  doomed.kill();
  await drawn(page, { room: "design", epoch: before.epoch + 1, relay: standby.url });
  await page.locator(".map-relay.unreachable", { hasText: address(doomed.url) }).waitFor();
  await page.getByRole("log").getByText(`design moved from ${address(doomed.url)} to ${address(standby.url)}`).waitFor();
  await page.getByRole("table", { name: "Rooms" }).getByRole("row", { name: `design on ana · 2 nodes ${before.epoch + 1} ${address(standby.url)} live` }).waitFor();
  await page.getByRole("button", { name: "Ping ana" }).click();
  await page.getByText(/\d ms/).waitFor();
  await look(page, "federation-failover");
});

test("the picture is readable with one node and with fifty", async (t) => {
  const real = await ana.moot("api", "GET", "/v1/federation/map");
  const page = await open(t, ana);
  const relays = ["relay.example.org:443", "eu.example.org:443", "127.0.0.1:7443"].map((host, i) => ({ url: `wss://${host}#z${i}`, connected: i !== 1 }));
  const names = ["bo", "build-server", "cy", "lab-laptop", "dee", "a-very-long-name-for-a-node"];
  const peers = Array.from({ length: 49 }, (_, i) => ({ name: `${names[i % 6]}-${i}`, node: `node-${i}`, path: ["direct", "relay", "relay", "none", "relay"][i % 5] }));
  const rooms = ["design", "ops", "release-notes", undefined].map((name, i) => ({ id: `room:abc${i}`, name, host: real.node, nodes: [real.node], epoch: i + 1, relay: relays[(i % 2) * 2].url, live: true }));
  for (const map of [{ peers: [], relays: [], rooms: [] }, { peers: peers.slice(0, 5), relays, rooms }, { peers, relays, rooms }]) {
    await page.route(/federation\/map/, (route) => route.fulfill({ json: { ...real, ...map } }));
    await page.goto(page.url().replace(/(#.*)?$/, `#/federation/${map.peers.length}`));
    await page.getByRole("img", { name: `Other members: ${map.peers.length}.` }).waitFor();
    await look(page, `federation-${map.peers.length + 1}`);
    for (const width of [1280, 375]) {
      await page.setViewportSize({ width, height: 800 });
      // Every name is there, inside the picture and clear of every other.
      await page.waitForFunction((least) => {
        const frame = document.querySelector(".map").getBoundingClientRect();
        const boxes = [...document.querySelectorAll(".map text")].map((text) => text.getBoundingClientRect());
        const meet = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
        return boxes.length >= least && boxes.every((a) => a.left >= frame.left && a.right <= frame.right && a.bottom <= frame.bottom && !boxes.some((b) => meet(a, b)));
      }, map.peers.length + 1);
    }
    assert.equal(await page.getByRole("button", { name: "Ping" }).count(), map.peers.length);
  }
});
