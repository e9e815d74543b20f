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

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.floor(seconds))} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/**
 * @param {string | undefined} since
 * @param {string} now by the server's clock, since the browser's may be off
 */
export const age = (since, now) => (since ? duration((Date.parse(now) - Date.parse(since)) / 1000) : "–");
