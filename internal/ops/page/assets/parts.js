// This file has the small parts that several views use.

import { changed, isOld } from "./answers.js";
import { html } from "./dom.js";
import { duration } from "./format.js";

/** @type {(level: import("./api.js").Level, words?: string) => Element} */
export const badge = (level, words = level) => html("span", { class: `badge ${level}` }, words);

/**
 * Sets what stands between backticks as code.
 * @param {string} text
 */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? html("code", {}, part) : part));

/** @param {string} text */
export const note = (text) => html("p", { class: "note" }, ...prose(text));

/**
 * It stands wherever figures are not live.
 * @param {string} age
 */
export const asOf = (age) => html("span", { class: "as-of" }, `as of ${age} ago`);

/**
 * Says why an answer is missing or old, if it is.
 * @param {import("./answers.js").Answer<unknown>} answer
 */
export function freshness(answer) {
  if (!answer.data && !answer.error) return html("p", { class: "note", "data-key": "freshness" }, "Asking…");
  return isOld(answer) && html("p", { class: "freshness", "data-key": "freshness" },
    Boolean(answer.data) && asOf(duration(Date.now() - answer.at)),
    answer.error && html("span", { class: "error" }, ...prose(answer.error)));
}

/** @type {(label: string, choices: [words: string, href: string, chosen: boolean][]) => Element} */
export const chooser = (label, choices) => html("nav", { class: "chooser", "aria-label": label, "data-key": label },
  html("span", {}, label),
  ...choices.map(([words, href, chosen]) => html("a", { href, "aria-current": chosen && "true", "data-key": words }, words)));

/** The cursors that lead to the page on screen, for each list. @type {Map<string, string[]>} */
const trails = new Map();

export const backToFirstPages = () => trails.clear();

/** @param {string} list */
export const cursorOf = (list) => trails.get(list)?.at(-1) ?? "";

/**
 * A button that leads nowhere is not disabled outright, because it would lose the focus.
 * @param {string} list
 * @param {string | undefined} next
 */
export function pager(list, next) {
  const trail = trails.get(list) ?? [];
  /** @type {(words: string, to: string[] | false) => Element} */
  const button = (words, to) => html("button", { "aria-disabled": !to && "true", onclick: () => to && trails.set(list, to) && changed() }, words);
  return trails.has(list) || next
    ? html("div", { class: "pager", "data-key": "pager" },
      button("Previous", trail.length > 0 && trail.slice(0, -1)),
      html("span", {}, `page ${trail.length + 1}`),
      button("Next", next ? [...trail, next] : false))
    : undefined;
}
