// Talking to the command that serves this page.

const token = new URLSearchParams(location.search).get("token");
const address = (path, query = {}) => `${path}?${new URLSearchParams({ ...query, token })}`;
const pictureOf = (image, isLarge) => address(`/images/${image.id}`, isLarge ? { large: "" } : {});

/** Throws an error whose message is for the user. */
async function call(url, options) {
  const reply = await fetch(url, options).catch(() => {
    throw new Error("labelwise label is not running. Start it again, and open the address that it prints.");
  });
  if (reply.ok) return reply.json();
  const { error = `The server failed (${reply.status}). Its terminal says why.` } = await reply.json().catch(() => ({}));
  throw new Error(error);
}

const get = (path, query) => call(address(path, query));
const post = (path, body = {}) => call(address(path), { method: "POST", body: JSON.stringify(body) });
