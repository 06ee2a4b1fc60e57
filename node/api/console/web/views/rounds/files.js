// Files on their way into and out of the page.

import { Refusal, file } from "../../lib/api.js";
import { h } from "../../lib/dom.js";

/** Of a round's attachments together, and of a bundle. */
const maxBytes = 16 << 20;

/**
 * Refuses files that are too large, before any is read.
 * @param {File[]} files
 * @param {string} what
 * @param {string} next
 */
export function checkSize(files, what, next) {
  if (files.reduce((sum, f) => sum + f.size, 0) > maxBytes) throw new Refusal({ code: "too-large", message: `${what} may take 16 MiB at most`, next });
}

/** Reads a file, and names it as the node does. @param {File} picked */
export async function read(picked) {
  const content = await picked.arrayBuffer().catch(() =>
    Promise.reject(new Refusal({ code: "unreadable", message: `the file ${picked.name} cannot be read`, next: "pick it again; a folder cannot be attached" })));
  const sum = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  const digest = "sha256:" + btoa(String.fromCharCode(...sum)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return { name: picked.name, size: content.byteLength, digest, content };
}

/**
 * Returns a button that picks files.
 * @param {string} label
 * @param {boolean} multiple
 * @param {(files: File[]) => unknown} take
 */
export function picker(label, multiple, take) {
  const input = h("input", { type: "file", multiple, hidden: true });
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // so that the same file can be picked again
    if (files.length) take(files);
  });
  return h("span", null, h("button", { type: "button", onclick: () => input.click() }, label), input);
}

/**
 * Takes files that are dropped anywhere on the page, where the browser would
 * otherwise leave the console to show them. The target lights up meanwhile.
 * @param {HTMLElement} target
 * @param {AbortSignal} signal
 * @param {(files: File[]) => unknown} take
 */
export function onDrop(target, signal, take) {
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      target.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take([...event.dataTransfer.files]);
    }, { signal });
  }
}

/** Saves what the API has at path. @param {string} path @param {string} name */
export async function download(path, name) {
  const href = URL.createObjectURL(await file(path));
  h("a", { href, download: name }).click();
  // Nothing says when the browser has finished reading it.
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
