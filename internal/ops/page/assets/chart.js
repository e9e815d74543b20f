// This file draws a line chart of a stage's recent history.

import { show, svg } from "./dom.js";
import { compact, duration } from "./format.js";

const height = 150;
const margin = { left: 40, right: 8, top: 8, bottom: 22 };
const leastSpanMillis = 30_000;

/** @param {number} highest @returns {number} a round number above it, whose half is round too */
function axisTop(highest) {
  const power = 10 ** Math.floor(Math.log10(Math.max(highest, 10)));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= highest) ?? 10);
}

/**
 * @param {HTMLElement} parent
 * @param {import("./history.js").Point[]} points
 * @param {("read" | "released" | "lag" | "held")[]} series each is also its line's class
 */
export function drawChart(parent, points, series) {
  const width = parent.clientWidth;
  const right = width - margin.right;
  const end = points.at(-1)?.time ?? 0;
  const span = Math.max(end - (points[0]?.time ?? 0), leastSpanMillis);
  const top = axisTop(Math.max(0, ...points.flatMap((p) => series.map((name) => p[name] ?? 0))));
  /** @param {number} time */
  const x = (time) => right - ((end - time) / span) * (right - margin.left);
  /** @param {number} value */
  const y = (value) => margin.top + (1 - value / top) * (height - margin.top - margin.bottom);

  const grid = [0, top / 2, top].flatMap((value) => [
    svg("line", { class: "grid", x1: margin.left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: margin.left - 8, y: y(value) + 4, "text-anchor": "end" }, compact(value)),
  ]);
  const lines = series.map((name) => {
    const known = points.filter((p) => p[name] !== undefined);
    const line = known.map((p) => `${x(p.time)},${y(p[name] ?? 0)}`).join(" ");
    const area = known.length > 0 ? `${x(known[0].time)},${y(0)} ${line} ${right},${y(0)}` : "";
    return svg("g", { class: name }, svg("polygon", { points: area }), svg("polyline", { points: line }));
  });
  show(parent, svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": series.join(" and ") },
    ...grid,
    ...lines,
    svg("text", { x: margin.left, y: height - 4 }, `${duration(span / 1000)} ago`),
    svg("text", { x: right, y: height - 4, "text-anchor": "end" }, "now"),
  ));
}
