// Talking to the command that serves this page.

export const token = new URLSearchParams(location.search).get("token") ?? "";

/** Whatever is blank is left out. @param {Record<string, unknown>} query */
export function queryOf(query) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  return new URLSearchParams([["token", token], ...given.map(([key, value]) => [key, String(value)])]);
}

export const pictureOf = (/** @type {number} */ id, isLarge = false) =>
  `/images/${id}?${queryOf(isLarge ? { large: 1 } : {})}`;

/** Throws an error whose message is for the user. @param {string} url @param {RequestInit} [options] */
async function call(url, options) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error("labelwise label is not running. Start it again, and open the address that it prints.");
  });
  if (reply.ok) return reply.json();
  const { error = `The server failed (${reply.status}). Its terminal says why.` } = await reply.json().catch(() => ({}));
  throw new Error(error);
}

export const get = (/** @type {string} */ path, query = {}) => call(`${path}?${queryOf(query)}`);
export const post = (/** @type {string} */ path, body = {}) =>
  call(`${path}?${queryOf({})}`, { method: "POST", body: JSON.stringify(body) });
