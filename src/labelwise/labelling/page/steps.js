// Undo and redo, from any view.

import { dropWhere, keep, keyOf, rename } from "./drafts.js";
import { blur } from "./parts.js";
import { post } from "./server.js";
import { app, go, refresh, step, update } from "./store.js";
import { stepInWords } from "./words.js";

/** Among the questions, an undone one comes back with its marks. @param {number} [number] Of the step */
export const undo = (number) => step(async () => {
  const reply = await post("/api/undo", { step: number });
  dropWhere(({ undone }) => undone !== undefined);
  if (reply.question && !app.place.view) {
    const given = /** @type {{image: number, label: string, value: Value}[]} */ (reply.answers);
    const marks = Object.fromEntries(given.map(({ image, label, value }) => [keyOf(image, label), value]));
    keep({ asked: reply.question, wish: wishOf(app.place), marks, undone: reply.step.number });
  }
  await told("Undone", reply.step);
});

/** @param {number} [number] Of the step */
export const redo = (number) => step(async () => {
  const reply = await post("/api/redo", { step: number });
  dropWhere(({ undone }) => undone === reply.step.number);
  await told("Redone", reply.step);
});

export const wishOf = (/** @type {Place} */ { label = "", only = "" }) => JSON.stringify([label, only]);

/** @param {string} verb @param {Step} taken */
async function told(verb, taken) {
  if (Object.keys(taken.renamed).length || taken.added.length || taken.removed.length) await followLabels(taken);
  if (!app.place.view) blur(); // Or Enter would press the button again, where it should save.
  update({ turn: app.turn + 1, failure: "" });
  say(`${verb}. ${stepInWords(taken)}.`);
}

/** Marks and the address follow a label to its other name, and the address lets go of one that is gone. @param {Step} taken */
async function followLabels({ renamed }) {
  const names = () => new Set(app.state.labels.map(({ name }) => name));
  const before = names();
  await refresh();
  const after = names();
  const moves = new Map(Object.entries(renamed).map(([old, name]) => (after.has(old) ? [name, old] : [old, name])));
  for (const [old, name] of moves) if (!after.has(old) && !before.has(name)) rename(old, name);
  const { label } = app.place;
  if (label && !after.has(label)) go({ ...app.place, label: moves.get(label) }, { replace: true });
}
