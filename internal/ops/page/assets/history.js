// This file derives rates from a stage's successive statuses. History begins when the page is opened.

/** @typedef {import("./api.js").Task} Task */
/** @typedef {{time: number, lag: number, held: number, read?: number, released?: number, letters?: number}} Point */

const keptMillis = 5 * 60_000;

/** @type {<T>(items: T[], of: (item: T) => number | undefined) => number} */
export const sum = (items, of) => items.reduce((total, item) => total + (of(item) ?? 0), 0);

/** @param {Record<string, number>} [counts] */
export const total = (counts = {}) => sum(Object.values(counts), (n) => n);

export class History {
  /** @type {Point[]} */
  points = [];
  /** @type {Task[]} */
  #tasks = [];

  /** @returns {Point | undefined} */
  get last() {
    return this.points.at(-1);
  }

  /** @param {import("./api.js").Status} status */
  add(status) {
    const time = Date.parse(status.time);
    const { tasks } = status;
    if (status.problem || !tasks || time === this.last?.time) return;
    const seconds = this.last && (time - this.last.time) / 1000;
    // Totals move with their task, so a handover changes nothing here. Only a reset makes one fall.
    /** @param {(task: Task) => number | undefined} of */
    const rateOf = (of) =>
      seconds && sum(this.#tasks, (old) => Math.max(0, (of(tasks[old.task] ?? old) ?? 0) - (of(old) ?? 0))) / seconds;
    const point = {
      time,
      lag: sum(tasks, (t) => t.lag),
      held: sum(tasks, (t) => t.totals.held),
      read: rateOf((t) => t.totals.read),
      released: rateOf((t) => t.totals.released),
      letters: rateOf((t) => total(t.totals.letters)),
    };
    this.points = [...this.points.filter((p) => time - p.time <= keptMillis), point];
    this.#tasks = tasks;
  }
}
