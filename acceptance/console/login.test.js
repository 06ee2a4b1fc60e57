// An agent that runs on its owner's login.

import assert from "node:assert/strict";
import { chmod, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { test } from "node:test";
import { federation, look, open, scratchFile } from "./kit.js";

const loggedInAs = (accountUuid) => JSON.stringify({ oauthAccount: { accountUuid } });
const state = await scratchFile(".claude.json", loggedInAs("work"));
for (const name of Object.keys(process.env)) if (/^(ANTHROPIC|CLAUDE)_/.test(name)) delete process.env[name];
process.env.CLAUDE_CONFIG_DIR = dirname(state);
const [ana] = await federation("ana");

test("a subscription's terms are named, and another account is accepted", async (t) => {
  const claude = await scratchFile("claude", `#!/bin/sh
echo '{"type":"system","subtype":"init","session_id":"s1"}'
echo '{"type":"result","subtype":"success","result":"yes"}'`);
  await chmod(claude, 0o700);
  await ana.moot("agent", "add", "coder", "--runtime", "claude-code", "--command", claude);
  const page = await open(t, ana, "agents");
  await page.getByRole("button", { name: "Publish offer" }).click();
  await page.getByText("runs on your Claude subscription, whose terms may forbid").waitFor();
  const accept = page.getByRole("button", { name: "Accept the present login" });
  assert.equal(await accept.count(), 0);

  await writeFile(state, loggedInAs("home"));
  await assert.rejects(ana.moot("agent", "test", "coder"));
  await accept.waitFor();
  await look(page, "login");
  await accept.click();
  await accept.waitFor({ state: "hidden" });
  await ana.moot("agent", "test", "coder");
});
