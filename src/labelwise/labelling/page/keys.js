// The keyboard. Each view lends its actions for as long as it is drawn.

import { useLayoutEffect } from "preact/hooks";
import { redo, undo } from "./steps.js";
import { app } from "./store.js";

const ARROWS = { arrowleft: "←", arrowright: "→", arrowup: null, arrowdown: null, j: null, k: null };
const DIGITS = Object.fromEntries([..."123456789"].map((digit) => [digit, digit === "1" ? "1–9" : null]));
/** @type {[action: string, keys: Record<string, string | null>, does: string][]} */
const KEYS = [
  ["move", ARROWS, "move"],
  ["yes", { y: "y" }, "yes"],
  ["no", { n: "n" }, "no"],
  ["unsure", { c: "c" }, "can't tell"],
  ["erase", { backspace: "⌫", delete: null }, "clear"],
  ["tick", DIGITS, "tick"],
  ["find", { f: "f" }, "find"],
  ["tickAll", { a: "a" }, "tick all"],
  ["clear", { x: "x" }, "clear"],
  ["select", { x: "x" }, "select"],
  ["selectAll", { a: "a" }, "all"],
  ["deselect", { escape: null }, ""],
  ["enlarge", { " ": "space" }, "enlarge"],
  ["similar", { l: "l" }, "alike"],
  ["search", { "/": "/" }, "search"],
  ["heat", { h: "h" }, "heat"],
  ["skip", { s: "s" }, "skip"],
  ["undo", { u: "u" }, "undo"],
  ["redo", { r: "r" }, "redo"],
  ["save", { enter: "enter" }, "save"],
];

/** @type {Actions} */
const always = { undo: () => undo(), redo: () => redo() };
let lent = always;

/** @param {Record<string, Actions[string] | false>} actions  One that is false is left out. */
export function useKeys(actions) {
  useLayoutEffect(() => {
    lend(/** @type {Actions} */ (Object.fromEntries(Object.entries(actions).filter(([, act]) => act))));
    return () => lend({});
  });
}

/** How far an arrow moves in a grid with so many columns. @param {string} key @param {number} columns */
export const stride = (key, columns) =>
  ({ arrowleft: -1, k: -1, arrowup: -columns, arrowdown: columns })[key] ?? 1;

function lend(/** @type {Actions} */ actions) {
  lent = { ...always, ...actions };
  for (const [action, , does] of KEYS) {
    for (const hint of document.querySelectorAll(`.hints .key-${action}`)) hint.toggleAttribute("hidden", !(does && action in lent));
  }
}

const bindings = KEYS.map(([action, keys, does]) => ({
  keys,
  does,
  className: `key-${action}`,
  once: action !== "move",
  when: () => action in lent && !app.isClosed && !document.querySelector("dialog.form"),
  act: (/** @type {string} */ key) => lent[action](key),
}));
installLegend(bindings, /** @type {HTMLTemplateElement} */ (document.getElementById("legend")).content);
lend({});
