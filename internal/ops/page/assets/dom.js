// This file builds the document. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | false | undefined} Child */

/**
 * @param {Element} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(tag: string, attributes?: Record<string, string | number>, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/**
 * Makes parent hold children. It changes only what differs, so that a refresh keeps the focus and a selection.
 * @param {Node} parent
 * @param {Node[]} children
 */
export function show(parent, ...children) {
  children.forEach((next, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(next);
    else if (old.isEqualNode(next)) return;
    else if (old instanceof Element && old.cloneNode().isEqualNode(next.cloneNode())) show(old, ...next.childNodes);
    else old.replaceWith(next);
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/**
 * @param {string[]} headings
 * @param {Element[]} rows
 */
export function table(headings, rows) {
  const head = html("tr", {}, ...headings.map((heading) => html("th", { scope: "col" }, heading)));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows));
}

/** @type {(...cells: Child[]) => Element} */
export const row = (...cells) => html("tr", {}, ...cells.map((cell) => html("td", {}, cell)));

/** @param {string} word a wait or a phase, which is also its class */
export const badge = (word) => html("span", { class: `badge ${word}` }, word);

/** @param {string} text */
export const note = (text) => html("p", { class: "note" }, text);
