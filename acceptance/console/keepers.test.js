// The keepers, a change of them that waits for another, and the single points of loss.

import { test } from "node:test";
import { federation, look, open, scratchFile } from "./kit.js";

const [ana, bo] = await federation("ana", "bo", "cy");

test("each single point of loss is named, until its command removes it", async (t) => {
  await ana.moot("room", "create", "design");
  const page = await open(t, ana, "federation");
  const card = page.getByRole("region", { name: "Single points of loss" });
  for (const words of ["The only keeper is ana", "Every relay is on loopback", "knows of no backup"]) await card.getByText(words).waitFor();
  await ana.moot("room", "add", "design", "bo");
  await card.getByText("moot room standby ana/design bo").waitFor();
  await look(page, "loss");

  await ana.moot("room", "standby", "ana/design", "bo");
  await card.getByText("has been asked").waitFor();
  const inbox = await open(t, bo, "inbox");
  await inbox.getByRole("button", { name: "Approve" }).click();
  await card.getByText("has no standby").waitFor({ state: "detached" });

  process.env.MOOT_PASSPHRASE = "correct horse";
  await ana.moot("backup", await scratchFile("ana.backup", ""));
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await card.getByText("knows of no backup").waitFor({ state: "detached" });
});

test("keepers are added, and a removal waits for a second one", async (t) => {
  const page = await open(t, ana, "federation");
  page.on("dialog", (dialog) => dialog.accept());
  const card = page.getByRole("region", { name: "Keepers" });
  await card.getByText("If that machine is lost").waitFor();
  await card.getByRole("button", { name: "Make keeper" }).click();
  await card.getByText("but not its theft").waitFor();
  await card.getByRole("button", { name: "Make keeper" }).click();
  await card.getByText("takes 2 of the 3").waitFor();
  await card.getByRole("button", { name: "Remove cy as a keeper" }).click();
  await card.getByText("Proposed: to remove cy as a keeper. Approved by ana").waitFor();
  await look(page, "keepers");

  const inbox = await open(t, bo, "inbox");
  await inbox.getByText("ana proposes to remove cy as a keeper").first().waitFor();
  await inbox.getByRole("button", { name: "Approve" }).click();
  await card.getByText("but not its theft").waitFor();
});
