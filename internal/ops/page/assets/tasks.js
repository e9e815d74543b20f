// This file draws a stage's figures, in sum and for each task.

import { badge, html, row, table } from "./dom.js";
import { age, count } from "./format.js";
import { sum, total } from "./history.js";

/** @param {import("./api.js").Task[]} tasks */
export function figures(tasks) {
  /** @type {(label: string, of: (totals: import("./api.js").Totals) => number | undefined, tone?: string) => Element} */
  const figure = (label, of, tone = "") => {
    const n = sum(tasks, (task) => of(task.totals));
    return html("p", { class: "card figure" }, html("b", { class: n > 0 ? tone : "" }, count(n)), label);
  };
  return [
    figure("records released", (t) => t.released),
    figure("dropped as duplicate or stale", (t) => (t.duplicate ?? 0) + (t.stale ?? 0)),
    figure("keys missing a number", (t) => t.waiting?.gap, "gap"),
    figure("keys waiting to retry", (t) => t.waiting?.retry, "retry"),
    figure("keys parked by a dead letter", (t) => t.waiting?.parked, "parked"),
    figure("open dead letters", (t) => t.open_letters, "parked"),
  ];
}

/** @param {import("./api.js").Status} status */
export function taskTable({ tasks, time }) {
  return table(
    ["Task", "Phase", "Instance", "Lag", "Held records", "Waiting keys", "Released", "Since last commit"],
    (tasks ?? []).map((t) => row(
      String(t.task),
      html("span", {}, badge(t.phase), t.restore_left ? ` ${count(t.restore_left)} left` : ""),
      t.owner ?? "–",
      count(t.lag),
      count(t.totals.held),
      count(total(t.totals.waiting)),
      count(t.totals.released),
      age(t.last_commit, time),
    )),
  );
}

/**
 * What is wrong with a stage as a whole, if anything.
 * @param {import("./api.js").Stage} stage
 */
export function trouble({ name, status: { problem, clock, time } }) {
  if (problem) return [`${name}: ${problem}`];
  if (!clock?.why) return [];
  const stands = clock.time ? `is ${age(clock.time, time)} behind` : "is behind";
  return [`${name}: deadlines do not pass, because the stage's clock ${stands}. It waits for ${clock.waits_for}: ${clock.why}.`];
}

/**
 * @param {import("./api.js").Stage[]} stages
 * @returns {[text: string, tone: string]}
 */
export function health(stages) {
  if (stages.some((stage) => stage.status.problem)) return ["status unknown", "stopped"];
  const tasks = stages.flatMap((stage) => stage.status.tasks ?? []);
  const running = tasks.filter((task) => task.phase === "running").length;
  return [`${running} of ${tasks.length} tasks running`, running === tasks.length ? "running" : "restoring"];
}
