// The lines that have left a terminal's screen, for a viewer who was granted them.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { problem } from "../../lib/ui.js";

/** A busy screen has its scrollback read no more often than this. */
const pauseMS = 1000;

/**
 * A folded pane, and the function that is told of each screen. It is read only while it is open.
 * @param {string} owner
 * @param {string} name
 * @param {AbortSignal} signal
 */
export function scrollbackPane(owner, name, signal) {
  const lines = h("pre", { class: "verbatim", role: "group", "aria-label": "Scrollback", tabindex: 0 });
  const trouble = h("div");
  const element = h("details", { class: "scrollback", hidden: true, ontoggle: refresh }, h("summary", null, "Scrollback"), lines, trouble);
  const wanted = () => element.open && !element.hidden && !signal.aborted;

  let due = false, reading = false;
  async function refresh() {
    due = true;
    if (reading) return;
    for (reading = true; due && wanted(); ) {
      due = false;
      try {
        const { scrolled } = await get(`/v1/feeds/${encodeURIComponent(owner)}/${encodeURIComponent(name)}/scrollback`);
        if (wanted()) show(scrolled?.join("\n") || "Nothing has scrolled by yet.");
      } catch (error) {
        fill(lines);
        fill(trouble, problem(error));
      }
      await new Promise((resolve) => setTimeout(resolve, pauseMS));
    }
    reading = false;
  }

  /** Leaves a reader's place and selection alone where it can. @param {string} text */
  function show(text) {
    const atEnd = lines.scrollTop + lines.clientHeight >= lines.scrollHeight - 4, before = lines.textContent ?? "";
    if (text.startsWith(before)) lines.append(text.slice(before.length));
    else fill(lines, text);
    if (atEnd) lines.scrollTop = lines.scrollHeight;
    fill(trouble);
  }

  /** @param {Api.sensorium.Sight | undefined} sight none leaves nothing of the last one */
  function follow(sight) {
    element.hidden = !sight?.scrollback;
    if (element.hidden) fill(lines);
    else refresh();
  }
  return { element, follow };
}
