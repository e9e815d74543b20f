// This file draws a line chart of a stage's recent history, which begins when the page is opened.

import { html, svg } from "./dom.js";
import { compact, duration, now } from "./format.js";

/** @typedef {{time: number} & Record<string, number | undefined>} Point */

const keptMillis = 5 * 60_000;
const leastSpanMillis = 30_000;
// A line is broken where figures are missing for longer than this.
const breakMillis = 6000;

/** @type {Map<string, Point[]>} */
const histories = new Map();

/** @param {import("./api.js").Stage} stage */
export function remember({ name, read, sum, rates }) {
  const points = histories.get(name) ?? [];
  const time = Date.parse(read ?? "");
  if (!read || time === points.at(-1)?.time) return;
  histories.set(name, [...points.filter((p) => time - p.time <= keptMillis), { time, lag: sum.lag, held: sum.held, ...rates }]);
}

/** @param {number} highest @returns {number} a round number above it, whose half is round too */
function axisTop(highest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(highest, 10)));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= highest) ?? 10);
}

/**
 * The right edge is the present, so old figures move away from it.
 * @param {string} stage
 * @param {string} title
 * @param {Record<string, string>} series It has a label for each field of a point to draw.
 */
export function chart(stage, title, series) {
  const [points, names, end] = [histories.get(stage) ?? [], Object.keys(series), now()];
  const span = Math.min(Math.max(end - (points[0]?.time ?? end), leastSpanMillis), keptMillis);
  const top = axisTop(Math.max(0, ...points.flatMap((p) => names.map((name) => p[name] ?? 0))));
  /** @param {string} name */
  const path = (name) => points.filter((p) => p[name] !== undefined).map((p, i, known) =>
    `${i > 0 && p.time - known[i - 1].time < breakMillis ? "L" : "M"}${(100 - (100 * (end - p.time)) / span).toFixed(2)} ${(99 - (98 * (p[name] ?? 0)) / top).toFixed(1)}`).join("");
  return html("section", { class: "card" },
    html("div", { class: "heading" },
      html("h3", {}, title),
      html("p", { class: "legend" }, ...names.map((name) => html("span", { class: name }, series[name])))),
    html("div", { class: "chart", role: "img", "aria-label": title },
      html("p", { class: "values" }, ...[top, top / 2, 0].map((value) => html("span", {}, compact(value)))),
      svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        svg("path", { class: "grid", d: "M0 1H100M0 50H100M0 99H100" }),
        ...names.map((name) => svg("path", { class: name, d: path(name) }))),
      html("p", { class: "times" }, html("span", {}, `${duration(span)} ago`), html("span", {}, "now"))));
}
