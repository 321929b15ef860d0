// A question's cells: a grid of pictures for one label, or one picture with its labels.

import { useState } from "preact/hooks";
import { blur, html, Picture, valueOf } from "./parts.js";
import { WORDS } from "./words.js";

const [MANY_LABELS, VERY_MANY_LABELS] = [12, 24];
const CHECKED = { yes: "true", no: "false", unsure: "mixed" };

/**
 * @typedef {object} Parts
 * @property {object} box  A ref for the element around the cells
 * @property {Cell[]} cells
 * @property {number} current
 * @property {Map<number, number | false>} loaded
 * @property {string} [heatOf]
 * @property {(index: number, value?: Value) => void} toggle
 * @property {(index: number) => void} enlarge
 * @property {(id: number) => (isShown: boolean) => void} onLoad
 * @property {() => void} onSearch
 */

/** @param {Parts} parts */
export function Tiles({ box, cells, current, loaded, heatOf, toggle, enlarge, onLoad }) {
  return html`<div class="tiles" ref=${box}>${cells.map(({ key, image, value }, index) => {
    const isLost = loaded.get(image.id) === false;
    return html`
      <div key=${key} class="tile ${index === current ? "current" : ""}" data-key=${key} data-value=${isLost ? "lost" : value}>
        <button class="tick repeats" role="checkbox" aria-checked=${CHECKED[value]} aria-label=${image.name} title=${image.name}
          disabled=${isLost} onClick=${() => toggle(index)}>
          <${Picture} image=${image} heatOf=${heatOf} onLoad=${onLoad(image.id)} />
          <span class="box"></span><span class="word">${isLost ? "Left as it is" : WORDS[value]}</span>
        </button>
        ${!isLost && html`
          <${Unsure} value=${value} onClick=${() => toggle(index, "unsure")} />
          <button class="zoom" aria-label="Enlarge" title="Enlarge" onClick=${() => enlarge(index)}></button>`}
      </div>`;
  })}</div>`;
}

/** @param {Parts} parts */
export function Whole({ box, cells, current, toggle, enlarge, onLoad, onSearch }) {
  const [sought, setSought] = useState("");
  const placeOf = (/** @type {Cell} */ cell, text = sought) => cell.label.toLowerCase().indexOf(text.trim().toLowerCase());
  const bestFor = (/** @type {string} */ text) =>
    cells.filter((cell) => text && placeOf(cell, text) >= 0)
      .sort((x, y) => placeOf(x, text) - placeOf(y, text) || x.label.length - y.label.length)[0];

  /** Enter ticks the best match, and leaves the field ready for the next. */
  function onKeyDown(/** @type {KeyboardEvent} */ event) {
    const best = bestFor(valueOf(event));
    if (event.key === "Escape" || (event.key === "Enter" && !valueOf(event))) return blur();
    if (event.key !== "Enter" || !best) return;
    toggle(cells.indexOf(best));
    onSearch();
    setSought((/** @type {HTMLInputElement} */ (event.currentTarget).value = ""));
  }

  const [{ image }, isLong, lit] = [cells[0], cells.length > MANY_LABELS, bestFor(sought) ?? cells[current]];
  return html`
    <div class="whole ${isLong ? "long" : ""} ${cells.length > VERY_MANY_LABELS ? "dense" : ""}">
      <button class="shown" aria-label="Enlarge" title=${image.name} onClick=${() => enlarge(current)}>
        <${Picture} image=${image} isLarge onLoad=${onLoad(image.id)} />
      </button>
      <div>
        ${isLong && html`<input id="finder" type="search" placeholder="Find a label" aria-label="Find a label" autocomplete="off"
          onInput=${(/** @type {Event} */ event) => setSought(valueOf(event))} onKeyDown=${onKeyDown} />`}
        <div class="tags" ref=${box}>${cells.map((cell, index) => html`
          <div key=${cell.key} class="tag ${cell === lit ? "current" : ""}" data-key=${cell.key} data-value=${cell.value} hidden=${placeOf(cell) < 0}>
            <button class="tick repeats" role="checkbox" aria-checked=${CHECKED[cell.value]} onClick=${() => toggle(index)}>
              <span class="box"></span><span class="name">${cell.label}</span>
              ${!isLong && index < 9 && html`<kbd aria-hidden="true">${index + 1}</kbd>`}
            </button>
            <${Unsure} value=${cell.value} onClick=${() => toggle(index, "unsure")} />
          </div>`)}
        </div>
      </div>
    </div>`;
}

/** @param {{value: Value, onClick: () => void}} props */
const Unsure = ({ value, onClick }) => html`
  <button class="unsure repeats" aria-pressed=${value === "unsure"} aria-label=${WORDS.unsure} title=${WORDS.unsure} onClick=${onClick}>?</button>`;
