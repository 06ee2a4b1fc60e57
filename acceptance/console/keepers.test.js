// The keepers, and a change of them that waits for another.

import { test } from "node:test";
import { federation, look, open } from "./kit.js";

const [ana, bo] = await federation("ana", "bo", "cy");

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
