// The local API, as a signed-in page reaches it.

const base = new URL("..", import.meta.url).pathname.slice(0, -1);

/** A watch is renewed this often, well before a proxy would call it idle. */
const watchMS = 25_000;
const firstRetryMS = 250;
const lastRetryMS = 5_000;
/** The statuses of a refusal that may pass. */
const passing = [429, 500, 503];

/** The node's no, with what to do about it. */
export class Refusal extends Error {
  /**
   * @param {{ code: string, message: string, next: string, field?: string, problem?: string }} refused
   * @param {number} [status]
   */
  constructor({ code, message, next, field, problem }, status = 0) {
    super(message);
    this.code = code;
    this.next = next;
    this.field = field;
    this.problem = problem ?? message;
    this.passes = code === lostCode || passing.includes(status);
  }
}

const lostCode = "connection-lost";
const lost = () => new Refusal({ code: lostCode, message: "the node does not answer", next: "check `moot status`" });

/** @param {unknown} error */
export const isLost = (error) => error instanceof Refusal && error.code === lostCode;

/** Tells the frame "away", "back", "signed-out", and "trouble" with a load that failed. */
export const connection = new EventTarget();

/** @param {string} type @param {unknown} [detail] */
const tell = (type, detail) => connection.dispatchEvent(new CustomEvent(type, { detail }));

/**
 * @param {string} method
 * @param {string} path
 * @param {unknown} input the query of a GET or DELETE, and otherwise the body
 * @param {AbortSignal} [signal]
 */
async function send(method, path, input, signal) {
  let body;
  if (method === "GET" || method === "DELETE") {
    const given = Object.entries(input ?? {}).filter(([, value]) => value !== undefined);
    if (given.length) path += "?" + new URLSearchParams(given);
  } else {
    body = input instanceof Blob || input instanceof ArrayBuffer ? input : JSON.stringify(input ?? {});
  }
  const headers = { "Moot-Key": localStorage.getItem("key") ?? "" };
  const response = await fetch(base + path, { method, headers, body, signal }).catch(() => Promise.reject(lost()));
  if (response.ok) return response;
  const refused = (await response.json().catch(() => null))?.error;
  if (refused?.code === "no-token") tell("signed-out");
  throw refused ? new Refusal(refused, response.status) : lost();
}

/** @param {Parameters<typeof send>} request */
async function call(...request) {
  return (await send(...request)).json().catch(() => Promise.reject(lost()));
}

/** @type {<Path extends string>(path: Path, ...query: Input<"GET", Path>) => Promise<Output<"GET", Path>>} */
export const get = (path, ...[query]) => call("GET", path, query);

/** @type {<Path extends string>(path: Path, ...body: Input<"POST", Path>) => Promise<Output<"POST", Path>>} */
export const post = (path, ...[body]) => call("POST", path, body);

/** @type {<Path extends string>(path: Path, ...body: Input<"PATCH", Path>) => Promise<Output<"PATCH", Path>>} */
export const patch = (path, ...[body]) => call("PATCH", path, body);

/** @type {<Path extends string>(path: Path, ...query: Input<"DELETE", Path>) => Promise<Output<"DELETE", Path>>} */
export const del = (path, ...[query]) => call("DELETE", path, query);

/** @type {<Path extends string>(path: Path, ...bytes: Input<"PUT", Path>) => Promise<Output<"PUT", Path>>} */
export const put = (path, ...[bytes]) => call("PUT", path, bytes);

/** Gets a file byte for byte. @param {string} path */
export async function file(path) {
  return (await send("GET", path, null)).blob();
}

export async function signOut() {
  await send("POST", "/logout", null);
  localStorage.removeItem("key");
  tell("signed-out");
}

/** Waits before another try: longer after each failure, and not in step with other pages. @param {number} failures */
function backOff(failures) {
  const ms = Math.min(firstRetryMS * 2 ** failures, lastRetryMS);
  return new Promise((resolve) => setTimeout(resolve, ms * (0.5 + Math.random() / 2)));
}

// A browser has six connections for all tabs of a host, so a hidden tab holds none.
let visit = new AbortController();
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return;
  visit.abort();
  visit = new AbortController();
});

/** Waits until the page is in view, and returns a signal that ends when it is not. */
async function inView() {
  while (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  return visit.signal;
}

/** @typedef {{ topics: string[], refresh: () => void, stale: boolean }} Watcher */

/** @type {Set<Watcher>} */
const watchers = new Set();
let renewal = new AbortController();
let watching = false;
/** @type {string | undefined} */
let cursor;

/**
 * Runs load now, and again after every change of the broker's topics, until the
 * signal ends. Loads never overlap. Returns a function that asks for one more.
 * @param {AbortSignal} signal
 * @param {string[]} topics
 * @param {() => unknown} load
 */
export function live(signal, topics, load) {
  let running = false;
  let due = false;
  async function refresh() {
    due = true;
    if (running) return;
    running = true;
    for (let failures = 0; due && !signal.aborted; ) {
      due = false;
      try {
        await load();
      } catch (error) {
        if (isLost(error)) {
          due = true;
          await backOff(failures++);
        } else if (!signal.aborted) tell("trouble", error);
      }
    }
    running = false;
  }
  if (signal.aborted) return refresh;
  // A load comes after the cursor from which its changes are watched, or one could be missed.
  const watcher = { topics, refresh, stale: !cursor };
  watchers.add(watcher);
  signal.addEventListener("abort", () => watchers.delete(watcher));
  if (cursor) {
    refresh();
    renewal.abort();
  }
  if (!watching) watch();
  return refresh;
}

/** The one watch that serves every watcher. */
async function watch() {
  watching = true;
  for (let failures = 0; watchers.size; ) {
    // The first cursor is fetched even out of view, so that a tab opened in the background fills.
    const seen = cursor || failures ? [await inView()] : [];
    renewal = new AbortController();
    const signal = AbortSignal.any([...seen, renewal.signal]);
    const topics = [...new Set([...watchers].flatMap((watcher) => watcher.topics))].join(",");
    try {
      /** @type {Api.broker.Batch} */
      const batch = await call("GET", "/v1/events", { topics, cursor, wait_ms: watchMS }, signal);
      if (signal.aborted) continue;
      cursor = batch.cursor;
      failures = 0;
      tell("back");
      const changed = new Set(batch.changed.flatMap((topic) => [topic, topic.split("/")[0]]));
      for (const watcher of watchers) {
        if (watcher.stale || watcher.topics.some((topic) => changed.has(topic))) watcher.refresh();
        watcher.stale = false;
      }
    } catch {
      if (signal.aborted) continue;
      // Without a cursor the next answer comes at once, and tells a cut connection from a node that is away.
      cursor = undefined;
      for (const watcher of watchers) watcher.stale = true;
      if (failures > 0) tell("away");
      await backOff(failures++);
    }
  }
  watching = false;
}

/**
 * Yields now, and after each change of the broker's topics, in view or not.
 * @param {AbortSignal} signal
 * @param {string} topics
 */
export async function* changes(signal, topics) {
  for (let cursor, failures = 0; !signal.aborted; ) {
    try {
      /** @type {Api.broker.Batch} */
      const batch = await call("GET", "/v1/events", { topics, cursor, wait_ms: watchMS }, signal);
      if (!cursor || batch.changed.length) yield;
      [cursor, failures] = [batch.cursor, 0];
    } catch {
      cursor = undefined;
      if (!signal.aborted) await backOff(failures++);
    }
  }
}

/**
 * Follows a stream of JSON lines until the signal ends or each returns false, and
 * opens it again whenever it breaks off. The promise fails if the node refuses for good.
 * @template {string} Path
 * @param {AbortSignal} signal
 * @param {Path} path
 * @param {Input<"GET", Path>[0]} query
 * @param {(value: Output<"GET", Path>) => unknown} each
 * @param {(why: Refusal) => void} broke is told of each break, before the stream is opened again
 */
export async function stream(signal, path, query, each, broke) {
  for (let failures = 0; !signal.aborted; ) {
    const seen = await inView();
    const opened = performance.now();
    const done = new AbortController();
    let why = lost();
    try {
      const response = await send("GET", path, query, AbortSignal.any([signal, seen, done.signal]));
      for await (const line of lines(response)) {
        const value = JSON.parse(line);
        if (value.error) throw new Refusal(value.error, value.status);
        if (signal.aborted || each(value) === false) return;
      }
    } catch (error) {
      if (!(error instanceof Refusal && error.passes)) throw error;
      why = error;
    } finally {
      done.abort();
    }
    if (performance.now() - opened > lastRetryMS) failures = 0;
    if (seen.aborted || signal.aborted) continue;
    broke(why);
    await backOff(failures++);
  }
}

/** Yields a response's whole lines, until it ends or breaks. @param {Response} response */
async function* lines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const chunk = (await reader?.read().catch(() => null))?.value;
    if (chunk === undefined) return;
    const [first, ...others] = chunk.split("\n");
    rest += first;
    for (const other of others) {
      yield rest;
      rest = other;
    }
  }
}
