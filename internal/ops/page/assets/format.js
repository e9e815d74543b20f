// This file writes numbers and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} [n] */
export const count = (n = 0) => whole.format(n);

/** @param {number} n */
export const compact = (n) => short.format(n);

/** @param {number} [perSecond] unknown until there are two samples */
export const rate = (perSecond) => (perSecond === undefined ? "–" : `${compact(Math.round(perSecond * 10) / 10)}/s`);

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} millis */
export function duration(millis) {
  const seconds = Math.max(0, Math.floor(millis / 1000));
  if (seconds < 120) return `${seconds}\u00a0s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)}\u00a0min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)}\u00a0h` : `${Math.floor(seconds / 86_400)}\u00a0days`;
}

let serverAhead = 0;

/**
 * Ages count by the server's clock, since the browser's may be off.
 * @param {string} serverTime
 */
export function setClock(serverTime) {
  serverAhead = Date.parse(serverTime) - Date.now();
}

export const now = () => Date.now() + serverAhead;

/** @param {string | undefined} since */
export const age = (since) => (since ? duration(now() - Date.parse(since)) : "–");

const today = new Intl.DateTimeFormat("en", { timeStyle: "long", hourCycle: "h23" });
const earlier = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "long", hourCycle: "h23" });

/**
 * Writes a time in the viewer's zone, and names the zone.
 * @param {string} time
 */
export function clockTime(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date(now()).toDateString() ? today : earlier).format(date);
}
