// This file keeps the answers that are on screen fresh.
//
// A view calls `want` for each answer each time that it is drawn, and gets what has come so far. An answer that a
// drawing did not want is forgotten, so a view that is opened again never starts from an old one.

/**
 * @template T
 * @typedef {object} Answer
 * @property {T} [data] The last answer, which stays if a later question fails.
 * @property {number} at When data came, by the browser's clock.
 * @property {string} [error] Why the last question failed.
 * @property {number} [askedAt] When the question that is under way was put.
 */

/**
 * @template T
 * @typedef {(unwanted: AbortSignal, soFar: (data: T) => void) => Promise<T>} Ask
 */

/** @typedef {Answer<any> & {due: number, wanted: boolean, abort: AbortController}} Kept */

/** @type {Map<string, Kept>} */
const kept = new Map();

/** It gets a "change" event whenever the page must be drawn again. */
export const changes = new EventTarget();
export const changed = () => changes.dispatchEvent(new Event("change"));

/**
 * @template T
 * @param {unknown[]} name It has all that the question depends on.
 * @param {number} everyMillis
 * @param {Ask<T>} ask
 * @returns {Answer<T>}
 */
export function want(name, everyMillis, ask) {
  const id = JSON.stringify(name);
  const answer = kept.get(id) ?? { at: 0, due: 0, wanted: true, abort: new AbortController() };
  kept.set(id, answer);
  answer.wanted = true;
  if (!answer.askedAt && Date.now() >= answer.due) renew(answer, everyMillis, ask);
  return answer;
}

/** @type {(answer: Kept, everyMillis: number, ask: Ask<unknown>) => Promise<void>} */
async function renew(answer, everyMillis, ask) {
  const [began, isFirst] = [(answer.askedAt = Date.now()), !answer.data];
  let rest = 0;
  /** @param {unknown} data */
  const take = (data) => Object.assign(answer, { data, at: Date.now(), error: undefined });
  try {
    take(await ask(answer.abort.signal, (data) => {
      rest = 10 * (Date.now() - began); // A long search keeps tasks from their records, so it is seldom repeated.
      if (isFirst) take(data);
    }));
  } catch (error) {
    answer.error = error instanceof Error ? error.message : String(error);
  }
  answer.askedAt = undefined;
  answer.due = Math.max(began + everyMillis, Date.now() + rest);
  changed();
}

/** Ends a drawing. */
export function forgetUnwanted() {
  for (const [id, answer] of kept) {
    if (!answer.wanted) {
      answer.abort.abort();
      kept.delete(id);
    }
    answer.wanted = false;
  }
}

const oldAfterMillis = 6000;

/** @param {Answer<unknown>} answer */
export const isOld = (answer) => Boolean(answer.error) || Date.now() - answer.at > oldAfterMillis;
