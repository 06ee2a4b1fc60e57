// What this node has seen of each agent, and each evaluation's accuracy against its cost.

import { get, live } from "../../lib/api.js";
import { h, keyed, s } from "../../lib/dom.js";
import { empty, when } from "../../lib/ui.js";
import { count, dollars, spent } from "./words.js";

/** @typedef {import("../../lib/dom.js").Child} Child */
/** @typedef {Api.eval.Result & { agent: string }} Entrant */

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @param {string[]} headings @param {Child[][]} rows */
const table = (headings, rows) => h("table", { class: "table" },
  h("tr", null, headings.map((heading) => h("th", null, heading))),
  rows.map((cells) => h("tr", null, cells.map((cell) => h("td", null, cell)))));

/** @param {AbortSignal} signal */
export function scoresPage(signal) {
  const ranking = h("div");
  const reports = h("div", { class: "stack" });
  live(signal, ["score", "eval-report", "agent"], async () => {
    const [{ scores }, { evals }] = await Promise.all([get("/v1/scores"), get("/v1/evals")]);
    keyed(ranking, [scores], () => "scores", () => scores.length === 0
      ? empty("No scores yet", "Measure your agents with `moot eval FILE --with A,B,C`, publish a draft that you have read, or accept a review's finding.")
      : table(["Agent", "Score", "Right", "Drafts published", "Findings"], scores.map((row) => [
        row.agent, [h("meter", { value: row.score, "aria-hidden": "true" }), ` ${row.score.toFixed(2)}`],
        `${row.right} of ${row.questions}`, `${row.published} of ${row.published + row.dismissed}`,
        `${row.findings_accepted} accepted, ${row.findings_dismissed} dismissed`])));
    keyed(reports, evals.reverse(), (report) => report.id, reportCard);
  });
  return h("section", { class: "stack" },
    h("h1", null, "Scores"),
    h("p", { class: "faint" }, "Seats go by score, within the price. Scores never leave this node."),
    ranking, reports);
}

/** @param {Api.eval.Report} report */
function reportCard(report) {
  const entrants = [...report.members, { agent: "The panel", ...report.panel }];
  const { over, difference, low, high } = report.gain;
  const verdict = low > 0 ? "beats" : high < 0 ? "loses to" : "is not shown to differ from";
  return h("section", { class: "card stack", "aria-label": report.name || "Evaluation" },
    h("h2", null, report.name || "Evaluation"),
    h("p", { class: "faint" }, `${count(report.questions, "question")} · ${report.method} · `, when(report.finished)),
    h("p", null, `The panel ${verdict} ${over}: ${percent(difference)} (${percent(low)} to ${percent(high)}). Recommended: `, h("strong", null, report.best.join(", "))),
    plot(entrants, report.questions),
    table(["", "Who", "Right (95% interval)", "Took"], entrants.map((e, i) => [
      mark(entrants, i), e.agent, `${percent(e.accuracy)} (${percent(e.low)} to ${percent(e.high)})`, spent(e)])));
}

/** Names are too long for the plot. @param {Entrant[]} entrants @param {number} i */
const mark = (entrants, i) => (i === entrants.length - 1 ? "P" : String(i + 1));

/**
 * Returns the best measure of cost that is known for everyone.
 * @param {Entrant[]} entrants
 * @returns {{ unit: string, of(e: Entrant): number, words(amount: number): string }}
 */
function measure(entrants) {
  const plain = (/** @type {number} */ amount) => String(Number(amount.toPrecision(3)));
  if (entrants.every((e) => !e.unpriced) && entrants.some((e) => e.cost_micros)) return { unit: "Dollars", of: (e) => e.cost_micros, words: dollars };
  if (entrants.every((e) => !e.uncounted) && entrants.some((e) => e.tokens)) return { unit: "Tokens", of: (e) => e.tokens, words: plain };
  return { unit: "Calls", of: (e) => e.calls, words: plain };
}

const WIDTH = 480, HEIGHT = 260, LEFT = 44, RIGHT = 28, TOP = 12, BOTTOM = 42;

/** @param {Entrant[]} entrants @param {number} questions */
function plot(entrants, questions) {
  const { unit, of, words } = measure(entrants);
  const dearest = 1.1 * Math.max(1, ...entrants.map(of));
  // Accuracy runs over whole tenths, and cost from zero.
  const least = Math.floor(10 * Math.min(...entrants.map((e) => e.low))), most = Math.ceil(10 * Math.max(...entrants.map((e) => e.high)));
  const x = (/** @type {number} */ cost) => LEFT + (cost / dearest) * (WIDTH - LEFT - RIGHT);
  const y = (/** @type {number} */ share) => TOP + ((most - 10 * share) / (most - least)) * (HEIGHT - TOP - BOTTOM);
  const tenths = Array.from({ length: most - least + 1 }, (_, i) => (least + i) / 10);
  return s("svg", { class: "plot", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `Accuracy against ${unit.toLowerCase()} a question` },
    ...tenths.flatMap((share) => [
      s("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(share), y2: y(share) }),
      s("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, `${Math.round(100 * share)}%`)]),
    ...[0, dearest / 2, dearest].map((cost) => s("text", { x: x(cost), y: HEIGHT - BOTTOM + 16, "text-anchor": "middle" }, words(cost / questions))),
    s("text", { x: x(dearest / 2), y: HEIGHT - 6, "text-anchor": "middle" }, `${unit} a question`),
    ...entrants.map((e, i) => s("g", { class: i === entrants.length - 1 ? "point panel" : "point" },
      s("title", {}, `${e.agent}: ${percent(e.accuracy)}`),
      s("line", { x1: x(of(e)), x2: x(of(e)), y1: y(e.low), y2: y(e.high) }),
      s("circle", { cx: x(of(e)), cy: y(e.accuracy), r: 4 }),
      s("text", { x: x(of(e)) + (i % 2 ? -14 : 7), y: y(e.accuracy) + 4 }, mark(entrants, i)))));
}
