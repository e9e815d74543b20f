// The chosen stage and key live in the URL's fragment, so a link can be shared and no server logs it.

/** @returns {{stage: string | null, key: string | null}} */
export function place() {
  const params = new URLSearchParams(location.hash.slice(1));
  return { stage: params.get("stage"), key: params.get("key") };
}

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

/** @type {(stage: string, key?: string) => string} */
export const linkTo = (stage, key) => `#${new URLSearchParams(key === undefined ? { stage } : { stage, key })}`;
