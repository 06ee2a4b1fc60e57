// A change to some files, with notes at their lines. A file is built when it is opened,
// and a long one a stretch at a time, so the size of a change costs little.

import { h } from "./dom.js";
import { badge, visible } from "./ui.js";

/**
 * @typedef {Pick<Api.finding.Finding, "file" | "line" | "end_line" | "removed" | "code">} Place
 * @typedef {{ place: Place, element: HTMLElement }} Note
 * @typedef {{ sign: string, text: string, old?: number, now?: number, near?: number, quoted?: boolean, notes?: HTMLElement[] }} Row
 *   sign is "@" between hunks; near is the line of the new file at which the row stands, or stood
 */

/** Lines that are built at once. */
const stretch = 400;
/** Lines that a long file shows on each side of a note. */
const around = 12;
/** A change of so many files, without notes, is shown unfolded. */
const fewFiles = 8;
/** Files that a long list begins with, so that what follows it stays in reach. */
const listed = 20;

/**
 * Shows the files: first those with notes, in the notes' order, then the rest, folded.
 * @param {Api.repo.ChangedFile[]} files
 * @param {Note[]} [notes]
 * @returns {{ element: HTMLElement, outside: Note[] }} outside are the notes whose lines it does not have
 */
export function diff(files, notes = []) {
  const byPath = new Map(files.map((file) => [file.path, file]));
  /** @type {Map<Api.repo.ChangedFile, Row[]>} */
  const noted = new Map();
  const outside = notes.filter(({ place, element }) => {
    const file = byPath.get(place.file);
    const rows = file ? (noted.get(file) ?? rowsOf(file)) : [];
    const quoted = place.removed ? removedAt(rows, place) : standingAt(rows, place);
    const last = quoted.at(-1);
    if (!file || !last) return true;
    for (const row of quoted) row.quoted = true;
    (last.notes ??= []).push(element);
    noted.set(file, rows);
    return false;
  });
  const rest = files.filter((file) => !noted.has(file));
  const plain = (/** @type {Api.repo.ChangedFile} */ file) => fileView(file, notes.length === 0 && files.length <= fewFiles);
  const element = h("div", { class: "diff" },
    [...noted].map(([file, rows]) => fileView(file, true, rows)),
    rest.length > 2 * listed ? [rest.slice(0, listed).map(plain), more(`Show ${rest.length - listed} more files`, () => rest.slice(listed).map(plain))] : rest.map(plain));
  return { element, outside };
}

/** Shows the code that a place carries with it. @param {Place} place */
export function excerpt({ code, line, removed }) {
  const { before = [], lines = [], after = [] } = code ?? {};
  return h("div", { class: "lines excerpt" }, [...before, ...lines, ...after].map((text, i) => {
    const at = i - before.length;
    const quoted = at >= 0 && at < lines.length;
    return rowView({ sign: removed && quoted ? "-" : " ", text, now: removed ? undefined : line + at, quoted });
  }));
}

/** @param {Api.repo.ChangedFile} file @returns {Row[]} */
function rowsOf(file) {
  return file.hunks.flatMap(({ old, new: now, lines }, i) => [
    ...(i > 0 ? [{ sign: "@", text: "" }] : []),
    ...lines.map((line) => ({
      sign: line[0], text: line.slice(1), near: file.status === "deleted" ? old : now,
      old: line[0] === "+" ? undefined : old++, now: line[0] === "-" ? undefined : now++,
    }))]);
}

/** Returns a place's rows, if all are there. @param {Row[]} rows @param {Place} place */
function standingAt(rows, { line, end_line }) {
  const found = rows.filter(({ now = 0 }) => now >= line && now <= end_line);
  return found.length > end_line - line ? found : [];
}

/** Removed lines have no number now, so their text finds them. @param {Row[]} rows @param {Place} place */
function removedAt(rows, { line, code }) {
  const quote = (code?.lines ?? []).map((text) => text.replace(/…$/, "")); // a long line is cut
  const old = rows.filter((row) => row.sign !== "+");
  const distance = (/** @type {Row[]} */ run) => Math.abs((run.find((row) => row.sign === "-")?.near ?? Infinity) - line);
  /** @type {Row[]} */
  let best = [];
  for (let i = 0; i < old.length; i++) {
    if (!quote.every((text, j) => old[i + j]?.text.startsWith(text))) continue;
    const run = old.slice(i, i + quote.length);
    if (distance(run) < distance(best)) best = run;
  }
  return best;
}

/** @param {Api.repo.ChangedFile} file @param {boolean} open @param {Row[]} [rows] */
function fileView(file, open, rows) {
  const signed = (/** @type {string} */ sign) => file.hunks.reduce((n, hunk) => n + hunk.lines.filter((line) => line[0] === sign).length, 0);
  const element = h("details", { class: "file", open },
    h("summary", null,
      h("span", { class: "path" }, file.from && [visible(file.from), " → "], visible(file.path)),
      file.status !== "modified" && badge(file.status),
      h("span", { class: "tally" }, h("ins", null, `+${signed("+")}`), " ", h("del", null, `−${signed("-")}`))));
  const build = () => element.append(h("div", { class: "lines" },
    (file.note || file.hunks.length === 0) && h("p", { class: "gap" }, file.note ?? "no line changes"), body(rows ?? rowsOf(file))));
  if (open) build();
  else element.addEventListener("toggle", build, { once: true });
  return element;
}

/** @param {Row[]} rows */
function body(rows) {
  const noted = rows.flatMap((row, i) => (row.notes ? [i] : []));
  if (rows.length <= stretch || noted.length === 0) return first(rows);
  const parts = [];
  let shown = 0;
  for (const i of noted) {
    const from = Math.max(i - around, shown);
    parts.push(folded(rows.slice(shown, from)), rows.slice(from, (shown = i + around + 1)).map(rowView));
  }
  return [parts, folded(rows.slice(shown))];
}

/** @param {Row[]} rows @returns {import("./dom.js").Child} */
const first = (rows) => [rows.slice(0, stretch).map(rowView), folded(rows.slice(stretch))];

/** @param {Row[]} rows */
function folded(rows) {
  if (rows.length <= around) return rows.map(rowView);
  return more(rows.length > stretch ? `Show ${stretch} of ${rows.length} more lines` : `Show ${rows.length} more lines`, () => first(rows));
}

/** Returns a button that gives way to what it builds. @param {string} label @param {() => import("./dom.js").Child} build */
function more(label, build) {
  const button = h("button", { type: "button", class: "gap quiet" }, label);
  button.addEventListener("click", () => {
    const built = h("div", { tabindex: -1 }, build());
    button.replaceWith(built);
    built.focus({ preventScroll: true });
  });
  return button;
}

/** @type {Record<string, string>} */
const kinds = { "+": "added", "-": "removed" };

/** @param {Row} row */
function rowView({ sign, text, old, now, quoted, notes }) {
  if (sign === "@") return h("p", { class: "gap" }, "⋯");
  return [
    h("div", { class: `line ${kinds[sign] ?? ""} ${quoted ? "quoted" : ""}` },
      h("span", null, old), h("span", null, now), h("span", null, sign), h("span", { class: "text" }, visible(text))),
    notes];
}
