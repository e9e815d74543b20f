// This file says what the server sends, and how to ask for it.

/**
 * @typedef {object} Totals A task's counts since the stage began. Zeros are left out.
 * @property {number} [read]
 * @property {number} [released]
 * @property {number} [held]
 * @property {number} [duplicate]
 * @property {number} [stale]
 * @property {number} [open_letters]
 * @property {Record<string, number>} [letters]
 * @property {Record<string, number>} [waiting]
 *
 * @typedef {{task: number, phase: string, owner?: string, lag: number, restore_left?: number,
 *   last_commit?: string, totals: Totals}} Task
 * @typedef {{time: string, problem?: string, instances: object[] | null, tasks: Task[] | null,
 *   clock?: {time?: string, waits_for?: string, why?: string}}} Status
 * @typedef {{name: string, sources: string[], order: string, steps: string[], sinks: string[],
 *   dead_letters: string, status: Status}} Stage
 * @typedef {{name: string, stages: Stage[]}} Overview
 *
 * @typedef {{key: string, task: number, wait: string, since?: string, held: number, why: string}} KeyRow
 * @typedef {{keys: KeyRow[], more: boolean}} KeyList
 * @typedef {{kind: string, time?: string, title: string, detail?: string, value?: string}} Moment
 * @typedef {{command: string, does: string}} Advice
 * @typedef {KeyRow & {timeline: Moment[], state: string[], next: Advice[]}} KeyView
 */

/** The server wants the token. */
export class Locked extends Error {}

/** @param {string} token kept until the tab closes */
export function setToken(token) {
  sessionStorage.setItem("token", token.trim());
}

/**
 * Keeps the instance's pass in place of a token that was typed. On this machine, any user can take the
 * port once the instance has stopped, and the page goes on asking. Elsewhere one name may lead to many instances.
 * @param {string} stage
 */
export async function swapTokenForPass(stage) {
  if (!/^(localhost|127\.[\d.]+|\[::1\])$/.test(location.hostname)) return;
  const { pass } = await get(`api/stages/${encodeURIComponent(stage)}/pass`);
  setToken(pass);
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @returns {Promise<any>}
 */
async function get(path, query = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`${path}?${new URLSearchParams(query)}`, {
    headers: token ? { Authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` } : {}, // fetch throws on any other character.
    signal: AbortSignal.timeout(15_000),
  });
  if (response.ok) return response.json();
  throw new (response.status === 401 ? Locked : Error)(await response.text());
}

/** @type {() => Promise<Overview>} */
export const getOverview = () => get("page/overview");

/** @type {(stage: string, reason: string) => Promise<KeyList>} */
export const getKeys = (stage, reason) => get(`page/stages/${encodeURIComponent(stage)}/keys`, { reason });

/** @type {(stage: string, key: string) => Promise<KeyView>} */
export const getKey = (stage, key) => get(`page/stages/${encodeURIComponent(stage)}/key`, { key });
