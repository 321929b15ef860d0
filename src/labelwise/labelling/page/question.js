// One question: a cell for each picture and label in it, the user's marks, and saving them.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Tiles, Whole } from "./cells.js";
import { drop, isTouched, keep, keyOf } from "./drafts.js";
import { stride, useKeys } from "./keys.js";
import { Choices, html, Large, Link, Picture } from "./parts.js";
import { post } from "./server.js";
import { useSight } from "./sight.js";
import { app, step, toggleHeatMaps, update } from "./store.js";

// Nobody has judged a question that they leave untouched sooner than this. It is the second of two presses.
const LEAST_LOOK_MILLISECONDS = 700;
const PURPOSES = {
  likeliest: "The likeliest pictures. Correct the model's ticks, then save.",
  doubtful: "The model is least sure of these. Correct its ticks, then save.",
  unlikeliest: "No picture is known to lack it yet, so these are the least likely. Correct the ticks, then save.",
  asks: "The batch left these to you. Correct the ticks, then save.",
};
const BADGES = { sample: "Random sample", audit: "Audit", asks: "Asks" };

/** @param {{first: Draft, isCurrent: boolean}} props  One that is not current is about to be replaced. */
export function Question({ first, isCurrent }) {
  const [, redraw] = useState({});
  // Keys may come faster than drawings, so they work on this one object.
  const now = useRef({ draft: first, current: 0, isLarge: false, isHandled: first.undone !== undefined, hasSearched: false }).current;
  const change = (/** @type {Partial<typeof now>} */ changes) => (Object.assign(now, changes), redraw({}));
  const loaded = useRef(/** @type {Map<number, number | false>} */ (new Map())).current; // When, or false if it failed
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const since = useSight(box);

  const { asked } = first;
  const isGrid = asked.kind === "grid";
  /** @returns {Cell[]} */
  const cells = () => asked.images.flatMap((image) => asked.labels.map((label) => {
    const key = keyOf(image.id, label);
    return { key, image, label, value: now.draft.marks[key] ?? now.draft.preset ?? (image.likely ? "yes" : "no") };
  }));
  const isListRead = () => !isGrid && (now.hasSearched || now.draft.preset);
  const seen = () => cells().filter(({ key, image }) =>
    loaded.get(image.id) !== false && (key in now.draft.marks || (loaded.get(image.id) && (since.has(key) || isListRead()))));

  function edit(/** @type {Partial<Draft>} */ changes) {
    if (!isCurrent || app.isBusy) return;
    change({ draft: { ...now.draft, ...changes, undone: undefined }, isHandled: true });
    keep(now.draft);
    update();
  }

  /** @param {number} index @param {Value} value */
  function mark(index, value) {
    const { key, image } = cells()[index];
    now.current = index;
    if (loaded.get(image.id) !== false) edit({ marks: { ...now.draft.marks, [key]: value } });
  }
  const toggle = (/** @type {number} */ index, /** @type {Value} */ value = "yes") =>
    mark(index, cells()[index].value === value ? "no" : value);
  const move = (/** @type {number} */ by) => change({ current: Math.max(0, Math.min(now.current + by, cells().length - 1)) });
  const answer = (/** @type {Value} */ value) => () => (mark(now.current, value), move(1));
  const preset = (/** @type {Value} */ value) => () => edit({ preset: value, marks: {} });

  /** @param {() => Promise<unknown>} send @param {(message: string) => void} [refused] */
  const leave = (send, refused) => isCurrent && step(async () => {
    await send();
    drop(now.draft);
    update({ turn: app.turn + 1, failure: "" });
  }, refused);

  function save() {
    const answers = seen().map(({ image, label, value }) => ({ image: image.id, label, value }));
    const shownAt = Math.min(...[...loaded.values()].map((time) => time || Infinity));
    if (!answers.length || !(now.isHandled || performance.now() - shownAt > LEAST_LOOK_MILLISECONDS)) return;
    leave(() => post("/api/answers", { answers }), (message) =>
      update({ failure: `${message} These answers are not saved. Your marks are kept, so that you can save again.` }));
  }

  function skip() {
    if (isTouched(now.draft) && !confirm("Skip this question, and drop your marks on it?")) return;
    leave(() => post("/api/skip", { images: asked.images.map(({ id }) => id), labels: asked.labels, validation: asked.validation }));
  }

  const hasHeat = isGrid && !asked.validation;
  const columns = () => (isGrid && !now.isLarge && box.current ? getComputedStyle(box.current).gridTemplateColumns.split(" ").length : 1);
  useKeys({
    move: (key) => move(stride(key, columns())),
    yes: answer("yes"),
    no: answer("no"),
    unsure: answer("unsure"),
    tick: !isGrid && ((key) => Number(key) <= asked.labels.length && toggle(Number(key) - 1)),
    find: !isGrid && (() => document.getElementById("finder")?.focus()),
    tickAll: preset("yes"),
    clear: preset("no"),
    enlarge: () => change({ isLarge: !now.isLarge }),
    heat: hasHeat && toggleHeatMaps,
    skip,
    save,
  });
  useLayoutEffect(() => {
    if (now.current) box.current?.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }, [now.current]);

  const every = cells();
  const [cell, count] = [every[now.current], seen().length];
  const heatOf = hasHeat ? cell.label : undefined;
  const onLoad = (/** @type {number} */ id) => (/** @type {boolean} */ isShown) => {
    loaded.set(id, isShown && performance.now());
    redraw({});
  };
  const enlarge = (/** @type {number} */ current) => change({ current, isLarge: true });
  const parts = { box, cells: every, current: now.current, loaded, heatOf, toggle, enlarge, onLoad };
  const advice = asked.images[0].likely !== null && PURPOSES[/** @type {"asks"} */ (asked.purpose)];
  const badge = BADGES[/** @type {"asks"} */ (asked.purpose)];
  return html`
    <section id="asking" aria-busy=${!isCurrent}>
      <header>
        <h2 id="heading" aria-live="polite">${isGrid ? html`Which of these show <em>${cell.label}</em>?` : "What does this picture show?"}</h2>
        ${badge && html`<span id="purpose" class="pill">${badge}</span>`}
        ${(app.place.label || app.place.only) && html`<${Link} id="unpin" class="button small" to=${{}}>Back to all questions<//>`}
        <p id="advice">${advice || `Tick every ${isGrid ? "picture that does" : "label that applies"}. The others are saved as “no”.`}</p>
      </header>
      <${isGrid ? Tiles : Whole} ...${parts} onSearch=${() => change({ hasSearched: true })} />
      <footer class="bar">
        <button id="tick-all" onClick=${preset("yes")}>Tick all</button>
        <button id="clear" onClick=${preset("no")}>Clear</button>
        ${hasHeat && html`<button id="heat" class="repeats" aria-pressed=${app.hasHeat} onClick=${toggleHeatMaps}>Heat</button>`}
        <button id="skip" onClick=${skip}>Skip</button>
        <button id="save" class="primary" disabled=${!count} onClick=${save}>
          ${count && count < every.length ? `Save ${count} of ${every.length}` : "Save"}
        </button>
      </footer>
      ${now.isLarge && html`
        <${Large} index=${isGrid ? now.current : 0} count=${isGrid ? every.length : 1} onStep=${move} onClose=${() => change({ isLarge: false })}>
          <${Picture} key=${cell.image.id} image=${cell.image} isLarge heatOf=${heatOf} />
          <footer>
            <p>${isGrid && html`<strong>“${cell.label}”?</strong>`}${cell.image.name}</p>
            ${isGrid && html`<${Choices} value=${cell.value} onChoose=${(/** @type {Value?} */ value) => mark(now.current, value ?? cell.value)} />`}
          </footer>
        <//>`}
    </section>`;
}
