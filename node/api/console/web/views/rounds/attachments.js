// What the node says of each attached file, and leave for the secrets in it.

import { put } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { problem } from "../../lib/ui.js";
import { checkSize, read } from "./files.js";

/** @param {Api.attachment.Report} report */
export const became = (report) => h("p", { class: "faint" }, [report.summary, ...report.warnings].join("; "));

/**
 * Lists the files that are to be attached. The list is changed in place.
 * @param {File[]} files
 * @param {() => void} removed
 */
export function attachments(files, removed) {
  const element = h("div", { class: "stack" });
  /** @type {Promise<unknown>} */
  let examined = Promise.resolve();

  /** @param {File} file */
  async function examine(file) {
    checkSize([file], "a round's attachments", "remove this file");
    const report = await put(`/v1/attachments/${encodeURIComponent(file.name)}/examine`, (await read(file)).content);
    return [became(report), ...(report.secrets ?? []).map((secret) =>
      h("label", { class: "row" }, h("input", { type: "checkbox", value: secret.file }),
        h("span", { class: "grow" }, `Let other members have the secret in ${secret.file} (${secret.rule})`)))];
  }

  /** @param {File} file */
  function show(file) {
    const about = h("div", { class: "grow" });
    function remove() {
      files.splice(files.indexOf(file), 1);
      row.remove();
      removed();
    }
    const row = h("div", { class: "row" },
      h("button", { type: "button", class: "chip", "aria-label": `Remove ${file.name}`, onclick: remove }, file.name, h("span", { class: "faint" }, "×")), about);
    element.append(row);
    examined = examined.then(() => examine(file)).then((said) => fill(about, said), (error) => fill(about, problem(error)));
  }
  files.forEach(show);

  return {
    element,
    /** @param {File[]} more */
    add: (more) => (files.push(...more), more.forEach(show)),
    /** Ends once the page says what every file becomes. */
    examined: () => examined,
    allowed: () => [...element.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value),
  };
}
