// What every part of the page shares: the server's state, the address, and one step at a time.

import { get, queryOf } from "./server.js";

const POLL_MILLISECONDS = 1000;

export const app = {
  state: /** @type {State} */ (/** @type {unknown} */ (null)), // Nothing but `main` is drawn before it has come.
  place: placeInAddress(),
  lost: "", // Why the server cannot be reached
  failure: "", // Why the last answers were not saved
  isBusy: false,
  isClosed: false,
  hasHeat: localStorage.getItem("labelwise-heat") === "on",
  turn: 0, // Grows with each step that calls for another question
  draw: () => {},
};

/** @param {Partial<typeof app>} changes */
export function update(changes = {}) {
  Object.assign(app, changes).draw();
}

export async function refresh() {
  try {
    const state = await get("/api/state");
    update({ lost: "", ...(app.state?.revision > state.revision ? {} : { state }) }); // Replies may overtake.
  } catch (error) {
    update({ lost: messageOf(error) });
  }
}

export async function follow() {
  await refresh();
  if (!app.isClosed) setTimeout(follow, POLL_MILLISECONDS);
}

/**
 * Whether it was done. Nothing else is begun meanwhile, so a repeated key counts once.
 * @param {() => Promise<unknown>} work
 * @param {(message: string) => void} refused
 */
export async function step(work, refused = say) {
  if (app.isBusy) return false;
  unsay();
  update({ isBusy: true });
  const isDone = await work().then(() => true, (error) => (refused(messageOf(error)), false));
  await refresh();
  update({ isBusy: false });
  return isDone;
}

export const messageOf = (/** @type {unknown} */ error) => (error instanceof Error ? error.message : String(error));

export function toggleHeatMaps() {
  localStorage.setItem("labelwise-heat", app.hasHeat ? "off" : "on");
  update({ hasHeat: !app.hasHeat });
}

export const addressOf = (/** @type {Place} */ place) => `/?${queryOf(place)}`;

/** @param {Place} place */
export function go(place, { replace = false } = {}) {
  if (replace) history.replaceState(history.state, "", addressOf(place));
  else history.pushState({ isOurs: true }, "", addressOf(place));
  arrive();
}

/** @returns {Place} */
function placeInAddress() {
  const { token, ...place } = Object.fromEntries(new URLSearchParams(location.search));
  return place;
}

function arrive() {
  unsay();
  update({ place: placeInAddress(), failure: "" });
}

addEventListener("popstate", arrive);
