// Draws a terminal's screen from its spans. The program's escape codes never
// get this far, and its text only ever becomes text nodes.
import { h } from "../../lib/dom.js";

/** @typedef {Api.screen.Screen} Screen */
/** @typedef {Api.screen.Span} Span */

const BOLD = 1, FAINT = 2, ITALIC = 4, UNDERLINE = 8, REVERSE = 32, STRIKE = 64;
const RGB = 1 << 24;
const graphemes = new Intl.Segmenter();

/**
 * A colour in CSS: 1 to 256 are the palette's, and 0 is the default.
 * @param {number | undefined} colour
 */
function css(colour) {
  if (!colour) return "";
  if (colour >= RGB) return `rgb(${(colour >> 16) & 255} ${(colour >> 8) & 255} ${colour & 255})`;
  const index = colour - 1;
  if (index < 16) return `var(--ansi-${index})`;
  const cube = index - 16;
  const levels = index >= 232
    ? Array(3).fill(8 + 10 * (index - 232))
    : [Math.floor(cube / 36), Math.floor(cube / 6) % 6, cube % 6].map((step) => (step ? 55 + 40 * step : 0));
  return `rgb(${levels.join(" ")})`;
}

/**
 * Outside ASCII a font's widths are not the terminal's, so each such character
 * gets a box of its one or two columns.
 * @param {string} text
 * @param {Set<string>} wide
 */
function cells(text, wide) {
  if (/^[ -~]*$/.test(text)) return [text];
  /** @type {(string | HTMLElement)[]} */
  const parts = [];
  let plain = "";
  for (const { segment } of graphemes.segment(text)) {
    if (/^[ -~]$/.test(segment)) {
      plain += segment;
    } else {
      parts.push(plain, h("span", { class: wide.has(segment) ? "cell wide" : "cell" }, segment));
      plain = "";
    }
  }
  return [...parts, plain].filter(Boolean);
}

/**
 * @param {Span} span
 * @param {Set<string>} wide
 */
function run({ t: text, s: style }, wide) {
  const el = h("span", {}, ...cells(text, wide));
  const attrs = style?.a ?? 0;
  let ink = css(style?.f), paper = css(style?.b);
  if (attrs & REVERSE) [ink, paper] = [paper || "var(--paper)", ink || "var(--ink)"];
  el.style.color = attrs & FAINT ? `color-mix(in srgb, ${ink || "var(--ink)"} 60%, transparent)` : ink;
  el.style.backgroundColor = paper;
  if (attrs & BOLD) el.style.fontWeight = "700";
  if (attrs & ITALIC) el.style.fontStyle = "italic";
  el.style.textDecorationLine = [attrs & UNDERLINE && "underline", attrs & STRIKE && "line-through"].filter(Boolean).join(" ");
  return el;
}

/**
 * An element, and the function that shows a screen in it. Only rows that differ
 * are replaced, so a selection elsewhere survives.
 * @param {string} label
 */
export function screenPane(label) {
  const rows = h("div", {});
  const cursor = h("div", { class: "screen-cursor" });
  const grid = h("div", { class: "screen-grid" }, rows, cursor);
  const element = h("div", { class: "screen", role: "group", "aria-label": label, tabindex: "0" }, grid);
  /** @type {string[]} */
  let shown = [];

  /**
   * @param {Screen | undefined} screen none leaves nothing of the last one
   * @param {string[]} [wide] the characters that take two columns
   */
  function draw(screen, wide) {
    const lines = screen?.lines ?? [];
    const next = lines.map((line) => JSON.stringify(line));
    const doubles = new Set(wide);
    lines.forEach((line, i) => {
      if (next[i] === shown[i]) return;
      const row = h("div", { class: "screen-row" }, ...line.map((span) => run(span, doubles)));
      const old = rows.children[i];
      if (old) old.replaceWith(row);
      else rows.append(row);
    });
    while (rows.children.length > lines.length) rows.lastElementChild?.remove();
    shown = next;
    element.hidden = !screen;
    if (!screen) return;
    cursor.hidden = Boolean(screen.cursor.hidden);
    for (const [name, value] of Object.entries({ cols: screen.cols, row: screen.cursor.row, col: screen.cursor.col })) {
      grid.style.setProperty(`--${name}`, String(value));
    }
  }

  draw(undefined);
  return { element, draw };
}
