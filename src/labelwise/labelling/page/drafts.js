// Questions with marks that are not saved yet. They outlast a reload, and a visit to another label or view.

import { get } from "./server.js";
import { app } from "./store.js";

const where = () => `labelwise-drafts-${app.state.identity}`;
const isSame = (/** @type {Draft} */ one, /** @type {Draft} */ other) => nameOf(one) === nameOf(other);

export const nameOf = (/** @type {Draft} */ { asked }) => JSON.stringify([asked.labels, asked.images.map(({ id }) => id)]);
export const keyOf = (/** @type {number} */ image, /** @type {string} */ label) => `${image} ${label}`;
export const isTouched = (/** @type {Draft} */ draft) => Boolean(draft.preset || Object.keys(draft.marks).length);

/** The newest first. @returns {Draft[]} */
export function drafts() {
  const labels = new Set(app.state.labels.map(({ name }) => name));
  return stored().filter(({ asked }) => asked.labels.some((label) => labels.has(label)));
}

export const keep = (/** @type {Draft} */ draft) => store([draft, ...stored().filter((each) => !isSame(each, draft))]);
export const drop = (/** @type {Draft} */ draft) => dropWhere((each) => isSame(each, draft));
export const dropWhere = (/** @type {(draft: Draft) => boolean} */ test) => store(stored().filter((each) => !test(each)));

/** @param {string} old @param {string} name */
export function rename(old, name) {
  const renamed = (/** @type {string} */ key) => key.replace(/^(\d+) (.*)$/s, (all, id, label) => (label === old ? keyOf(id, name) : all));
  store(stored().map(({ asked, marks, ...rest }) => ({
    ...rest,
    asked: { ...asked, labels: [...new Set(asked.labels.map((label) => (label === old ? name : label)))] },
    marks: Object.fromEntries(Object.entries(marks).map(([key, value]) => [renamed(key), value])),
  })));
}

/** Less what has been answered or removed since, which saving must not write over. @param {Draft} draft */
export async function freshened(draft) {
  const { asked, marks } = draft;
  const { images } = /** @type {{images: Described[]}} */ (await get("/api/images", { ids: asked.images.map(({ id }) => id) }));
  const isOpen = (/** @type {number} */ place, /** @type {string} */ label) =>
    keyOf(images[place].id, label) in marks || !Object.hasOwn(images[place].answers, label);
  const labels = asked.labels.filter((label) => app.state.labels.some(({ name }) => name === label));
  const left = asked.kind === "grid"
    ? { images: asked.images.filter((_, place) => isOpen(place, labels[0])) }
    : { labels: labels.filter((label) => isOpen(0, label)) };
  const fresh = { ...draft, asked: { ...asked, ...left } };
  drop(draft);
  if (!fresh.asked.images.length || !fresh.asked.labels.length) return null;
  keep(fresh);
  return fresh;
}

/** @returns {Draft[]} */
const stored = () => JSON.parse(sessionStorage.getItem(where()) ?? "[]");
const store = (/** @type {Draft[]} */ every) => sessionStorage.setItem(where(), JSON.stringify(every));
