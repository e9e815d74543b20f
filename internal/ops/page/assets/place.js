// What the viewer looks at lives in the URL's fragment, so a link can be shared and no server logs it.

/**
 * @typedef {object} Place With no field it is the overview.
 * @property {string} [list] It is "keys" or "letters".
 * @property {string} [stage] Alone it is that stage's view. It narrows a list, and says where a key is.
 * @property {string} [key]
 * @property {string} [search]
 * @property {string} [reason]
 * @property {string} [order] It sorts a stage's tasks.
 */

/** @returns {Place} */
export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** @param {Place} to */
export const linkTo = (to) =>
  `#${new URLSearchParams(Object.entries(to).filter(([name, value]) => value || (name === "key" && value === "")))}`;

/**
 * Takes the token out of the link that `eosproc status` printed, so that the address can be shared.
 * @returns {string | null}
 */
export function takeToken() {
  const params = new URLSearchParams(location.hash.slice(1));
  const token = params.get("token");
  params.delete("token");
  if (token !== null) history.replaceState(null, "", `#${params}`);
  return token;
}
