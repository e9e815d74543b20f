// This file shows a command with a button that copies it.

import { changed } from "./answers.js";
import { html } from "./dom.js";
import { prose } from "./parts.js";

let last = { command: "", outcome: "", until: 0 };

/**
 * Over plain HTTP there is no navigator.clipboard, but a selection can still be copied. If that fails too,
 * the command stays selected.
 * @type {(command: string, shown: Element) => Promise<void>}
 */
async function copy(command, shown) {
  let copied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
  if (!copied) {
    getSelection()?.selectAllChildren(shown);
    copied = document.execCommand("copy");
  }
  last = { command, outcome: copied ? "Copied" : "Selected", until: Date.now() + 3000 };
  changed();
}

/** @param {string} command */
function line(command) {
  /** @param {Event} event */
  const onclick = (event) => copy(command, /** @type {Element} */ (/** @type {Element} */ (event.currentTarget).previousElementSibling));
  const words = last.command === command && Date.now() < last.until ? last.outcome : "Copy";
  return html("div", { class: "command", "data-key": command },
    html("code", {}, ...command.split(/( )/).map((word) => (word === " " ? word : html("span", {}, word)))),
    html("button", { onclick, "aria-live": "polite", "aria-description": command }, words));
}

/** @param {import("./api.js").Advice} advice */
export const advice = ({ command, does, before }) => html("div", { class: "advice", "data-key": command },
  html("p", {}, ...prose(does)),
  before && line(before),
  before && html("p", { class: "note" }, "Edit that file, and then run:"),
  line(command));
