// The frame: navigation, the node's state, and the view that the address names.

import { Refusal, connection, get, live, signOut } from "./lib/api.js";
import { attend } from "./lib/attention.js";
import { fill, h } from "./lib/dom.js";
import { action, empty, problem, prose } from "./lib/ui.js";

/** @type {Record<string, string>} */
const views = { rounds: "Rounds", rooms: "Rooms", inbox: "Inbox", agents: "Agents", terminals: "Terminals", federation: "Federation", search: "Search" };

const waiting = h("span", { class: "count" });
const links = Object.entries(views).map(([name, title]) => h("a", { href: `#/${name}` }, title, name === "inbox" && waiting));
const nodeName = h("span", { class: "node-name" });
const away = h("div", { class: "away", role: "status" });
const trouble = h("div", { class: "trouble" });
const main = h("main", { tabindex: -1 });

let title = document.title;
const entitle = () => (document.title = (waiting.textContent && `(${waiting.textContent}) `) + title);

const session = new AbortController();
let view = new AbortController();

/** @type {Map<string, Promise<unknown>>} */
const styles = new Map();

/** Loads a view's script and, so that it never shows bare, its style. @param {string} name */
async function load(name) {
  if (!styles.has(name)) {
    styles.set(name, new Promise((done) => document.head.append(h("link", { rel: "stylesheet", href: `views/${name}.css`, onload: done, onerror: done }))));
  }
  /** @type {[{ mount(root: HTMLElement, args: string[], signal: AbortSignal): unknown }, unknown]} */
  const [module] = await Promise.all([import(`./views/${name}.js`), styles.get(name)]).catch(() =>
    Promise.reject(new Refusal({ code: "not-loaded", message: "this view could not be loaded", next: "reload the page" })));
  return module;
}

async function route() {
  view.abort();
  const { signal } = (view = new AbortController());
  const [first, ...args] = location.hash.split("/").slice(1);
  const name = first || "rounds";
  const root = h("div", { class: "view" });
  for (const link of links) link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  fill(trouble);
  try {
    if (!Object.hasOwn(views, name)) return void fill(main, empty("There is no such page", "Pick one above."));
    title = `${views[name]} · moot`;
    entitle();
    const { mount } = await load(name);
    if (signal.aborted) return;
    const focused = main.contains(document.activeElement);
    fill(main, root);
    scrollTo(0, 0);
    if (focused) main.focus({ preventScroll: true });
    await mount(root, args.filter(Boolean).map(decodeURIComponent), signal);
  } catch (error) {
    if (!signal.aborted) fill(main, problem(error));
  }
}

fill(document.body,
  h("button", { class: "skip", onclick: () => main.focus() }, "Skip to content"),
  h("header", { class: "frame" },
    h("a", { class: "brand", href: "#/rounds" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "moot"),
    h("nav", { "aria-label": "Views" }, links),
    h("div", { class: "self" }, nodeName, action("Sign out", signOut, "quiet"))),
  away, trouble, main);

connection.addEventListener("away", () => {
  document.body.classList.add("offline");
  if (!away.firstChild) fill(away, prose("The node does not answer, so this page may be out of date. Trying again. If it has stopped, run `moot up`."));
});
connection.addEventListener("back", () => {
  document.body.classList.remove("offline");
  fill(away);
});
connection.addEventListener("trouble", (event) => fill(trouble, problem(/** @type {CustomEvent} */ (event).detail)));
connection.addEventListener("signed-out", () => {
  session.abort();
  view.abort();
  document.title = "Signed out · moot";
  fill(document.body, h("main", null, empty("You are signed out", "To open the console again, run `moot web` in a terminal.")));
});

live(session.signal, ["root", "member"], async () => fill(nodeName, (await get("/v1/status")).name));
attend(session.signal, (count) => (fill(waiting, count || ""), session.signal.aborted || entitle()));
addEventListener("hashchange", route, { signal: session.signal });
route();
