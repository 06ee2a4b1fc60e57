// What was written in this tab and the node has yet to take. Letters go one after another, each
// under its own key, and outlast a reload: one whose answer was lost is sent again as the same message.

import { connection, isLost, post } from "../../lib/api.js";

/** @typedef {Api.mailbox.Letter & { idempotency_key: string }} Letter */

/** Also when the browser's storage is full. @type {Map<string, any>} */
const memory = new Map();

/** @type {<Value>(key: string, otherwise: Value) => Value} */
export const recall = (key, otherwise) => memory.get(key) ?? JSON.parse(sessionStorage.getItem(key) ?? "null") ?? otherwise;

/** @type {(key: string, value: unknown) => void} */
export function keep(key, value) {
  memory.set(key, value);
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(key); // an older one must not come back
  }
}

/** A room's outbox tells of each "change". It goes on sending when the room is left. */
class Outbox extends EventTarget {
  /** Why the first letter did not go. @type {unknown} */
  failure;
  #busy = false;

  /** @param {string} room its id */
  constructor(room) {
    super();
    this.room = room;
    connection.addEventListener("back", () => isLost(this.failure) && this.flush());
    this.flush();
  }

  /** @returns {Letter[]} */
  get letters() {
    return recall(`outbox ${this.room}`, []);
  }

  set letters(letters) {
    keep(`outbox ${this.room}`, letters);
    this.dispatchEvent(new Event("change"));
  }

  /** @param {Api.mailbox.Letter} letter */
  add(letter) {
    this.letters = [...this.letters, { ...letter, idempotency_key: letter.idempotency_key ?? crypto.randomUUID() }];
    this.flush();
  }

  /** Gives up the first letter, which has failed, and goes on with the rest. */
  takeBack() {
    this.failure = undefined;
    this.letters = this.letters.slice(1);
    this.flush();
  }

  async flush() {
    if (this.#busy) return;
    [this.#busy, this.failure] = [true, undefined];
    try {
      while (this.letters.length) {
        await post(`/v1/rooms/${encodeURIComponent(this.room)}/messages`, this.letters[0]);
        this.letters = this.letters.slice(1);
      }
    } catch (error) {
      this.failure = error;
    }
    this.#busy = false;
    this.dispatchEvent(new Event("change"));
  }
}

/** @type {Map<string, Outbox>} */
const outboxes = new Map();

/** @param {string} room its id */
export function outboxOf(room) {
  const outbox = outboxes.get(room) ?? new Outbox(room);
  outboxes.set(room, outbox);
  return outbox;
}

addEventListener("beforeunload", (event) => [...outboxes.values()].some((outbox) => outbox.letters.length) && event.preventDefault());
