// The chosen stage and key live in the URL's fragment, so a link can be shared and no server logs it.

/** @returns {{stage: string | null, key: string | null}} */
export function place() {
  const params = new URLSearchParams(location.hash.slice(1));
  return { stage: params.get("stage"), key: params.get("key") };
}

/** @type {(stage: string, key?: string) => string} */
export const linkTo = (stage, key) => `#${new URLSearchParams(key === undefined ? { stage } : { stage, key })}`;
