// This file builds the document. Strings only ever become text nodes or attribute values.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | false | undefined | ((event: Event) => void)>} Attributes */

/**
 * The attribute data-key says which element of the next drawing is the same one.
 * @type {(element: HTMLElement | SVGElement, attributes: Attributes, children: Child[]) => Element}
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.onclick = value;
    else if (value !== false && value !== undefined) setAttribute(element, name, String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @type {(element: HTMLElement | SVGElement, name: string, value: string) => void} */
function setAttribute(element, name, value) {
  if (name === "style") element.style.cssText = value; // The policy forbids the attribute itself.
  else element.setAttribute(name, value);
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {typeof html} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (byId(id));

/** @param {Node} node */
const identity = (node) => (node instanceof Element ? `${node.tagName} ${node.getAttribute("data-key")}` : "text");

/**
 * Makes parent hold children. It changes only what differs, so that a refresh keeps the focus and a selection.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  const spare = [...parent.childNodes];
  const nodes = children.flatMap((child) => {
    if (!child) return [];
    const next = typeof child === "string" ? new Text(child) : child;
    const at = spare.findIndex((old) => identity(old) === identity(next));
    return [at < 0 ? next : update(spare.splice(at, 1)[0], next)];
  });
  for (const old of spare) old.remove();
  const focused = document.activeElement;
  nodes.forEach((node, i) => parent.childNodes[i] === node || parent.insertBefore(node, parent.childNodes[i] ?? null));
  // An element that is moved loses the focus.
  if (focused !== document.activeElement && focused instanceof HTMLElement) focused.focus({ preventScroll: true });
}

/** @type {(old: Node, next: Node) => Node} */
function update(old, next) {
  if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
  if (!(old instanceof Element)) return old;
  const [element, model] = /** @type {HTMLElement[]} */ ([old, next]);
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name) && name !== "open") element.removeAttribute(name); // The user opens a <details>.
  }
  for (const { name, value } of model.attributes) if (element.getAttribute(name) !== value) setAttribute(element, name, value);
  element.onclick = model.onclick;
  show(element, ...model.childNodes);
  return element;
}
