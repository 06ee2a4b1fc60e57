// The terminals that the owner may see, and the one that the address names, live.

import { get, live, stream } from "../lib/api.js";
import { pick } from "../lib/controls.js";
import { fill, h, keyed } from "../lib/dom.js";
import { badge, capital, empty } from "../lib/ui.js";
import { grantsEditor } from "./terminals/grants.js";
import { screenPane } from "./terminals/screen.js";
import { scrollbackPane } from "./terminals/scrollback.js";

/** @type {Record<string, string>} */
const tones = { live: "good", paused: "warn", interrupted: "warn", production: "warn", critical: "bad" };

/** @param {string} word */
const mark = (word) => badge(word, tones[word]);

/**
 * Fills the pane with a terminal, and returns a function that takes what the lists say of it.
 * @param {HTMLElement} pane
 * @param {string} owner
 * @param {string} name
 * @param {AbortSignal} signal
 */
function viewer(pane, owner, name, signal) {
  const screen = screenPane(`Screen of ${owner}/${name}`);
  const state = h("span", { class: "row" });
  const summary = h("bdi", { class: "faint" });
  const why = h("div", { role: "status" });
  const scrollback = scrollbackPane(owner, name, signal);
  const grants = grantsEditor(name);
  fill(pane, h("header", { class: "row" }, h("a", { class: "to-picks", href: "#/terminals" }, "‹ Terminals"), h("h2", null, `${owner}/${name}`), state, summary), why, scrollback.element, screen.element, grants.element);

  let outline = "";
  /** @param {Api.api.FeedUpdate} update */
  function show({ sight, wide, refused, ended }) {
    // A screen left up beside a refusal would look current.
    screen.draw(sight?.screen, wide);
    scrollback.follow(sight);
    const word = sight?.ended || ended ? "ended" : sight ? "live" : refused?.code === "interface/not-published" ? "paused" : "interrupted";
    const next = JSON.stringify([word, sight?.impact, sight?.summary, refused]);
    if (next !== outline) {
      outline = next;
      fill(state, mark(word), sight && mark(sight.impact));
      fill(summary, sight?.summary);
      fill(why, refused ? empty(capital(refused.message), capital(refused.next)) : sight?.ended && h("p", { class: "faint" }, "The program has ended. This is its last screen."));
    }
    return !ended;
  }

  /** @type {(why: { code: string, message: string, next?: string }, ended: boolean) => void} */
  const showFailure = ({ code, message, next = "" }, ended) => show({ refused: { layer: "", code, message, next }, ended });

  let watching = false;
  /** @type {(listed: boolean, own?: Api.sensorium.Terminal) => void} */
  return (listed, own) => {
    grants.update(own);
    // After its end, a new grant or a new program of that name starts the watch again.
    if (watching || (outline && !listed)) return;
    watching = true;
    stream(signal, `/v1/feeds/${encodeURIComponent(owner)}/${encodeURIComponent(name)}/watch`, {}, show, (why) => showFailure(why, false))
      .catch((why) => showFailure(why, true))
      .finally(() => (watching = false));
  };
}

/**
 * @param {HTMLElement} root
 * @param {string[]} args a terminal's owner and name
 * @param {AbortSignal} signal
 */
export function mount(root, [owner, name], signal) {
  const list = h("nav", { class: "picks", "aria-label": "Terminals" });
  const silent = h("small");
  const pane = h("section", { class: "card stack terminal" });
  fill(root, h("div", { class: `split ${name ? "picked" : "unpicked"}` }, h("aside", { class: "stack" }, h("h1", null, "Terminals"), list, silent), pane));
  const wanted = `${owner}/${name}`;
  const update = name ? viewer(pane, owner, name, signal) : undefined;
  // The list waits for members who are away; the screen need not.
  if (update) update(false);
  else fill(pane, empty("Looking for terminals…", "The members of your rooms are being asked."));

  live(signal, ["terminal", "feed", "mail-room", "peer"], async () => {
    const [feeds, own, status] = await Promise.all([get("/v1/feeds"), get("/v1/terminals"), get("/v1/status")]);
    keyed(list, feeds.terminals, (t) => t.terminal, (t) =>
      pick(`#/terminals/${t.terminal}`, t.terminal === wanted, t.terminal, t.summary || t.impact, mark(t.state)));
    fill(silent, feeds.unanswered.length > 0 && `No answer from ${feeds.unanswered.join(", ")}, whose terminals are not listed.`);
    if (update) update(feeds.terminals.some((t) => t.terminal === wanted), own.terminals.find((t) => `${status.name}/${t.name}` === wanted));
    else if (feeds.terminals.length) fill(pane, empty("Pick a terminal", "You will see its screen as it changes. Nothing that you type here reaches it."));
    else fill(pane, empty("No terminals to watch", `Share one with \`moot term share build --room ROOM -- bash\`, or ask a member for \`moot term grant NAME ${status.name}\`.`));
  });
}
