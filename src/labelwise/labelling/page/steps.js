// Undo and redo, from any view.

import { dropWhere, keep, keyOf } from "./drafts.js";
import { blur } from "./parts.js";
import { post } from "./server.js";
import { app, step, update } from "./store.js";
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
  told("Undone", reply.step);
});

/** @param {number} [number] Of the step */
export const redo = (number) => step(async () => {
  const reply = await post("/api/redo", { step: number });
  dropWhere(({ undone }) => undone === reply.step.number);
  told("Redone", reply.step);
});

export const wishOf = (/** @type {Place} */ { label = "", only = "" }) => JSON.stringify([label, only]);

/** @param {string} verb @param {Step} taken */
function told(verb, taken) {
  if (!app.place.view) blur(); // Or Enter would press the button again, where it should save.
  update({ turn: app.turn + 1, failure: "" });
  say(`${verb}. ${stepInWords(taken)}.`);
}
