// The gallery's bars: its search and filters above, and what can be done to a selection below.

import { blur, Choices, html, Link, Picture, submitted, valueOf } from "./parts.js";
import { app, go } from "./store.js";
import { number } from "./words.js";

const STATES = {
  "": "Any answer",
  yes: "Yes",
  no: "No",
  unsure: "Can't tell",
  unanswered: "Unanswered",
  tagged: "Tagged by the model alone",
  disagrees: "The model disagrees",
};

export function Filters() {
  const { state, place } = app;
  const set = (/** @type {keyof Place} */ key) => (/** @type {Event} */ event) => go({ ...place, [key]: valueOf(event) });
  const search = submitted(({ text, by }) => {
    blur();
    go({ ...place, name: undefined, words: undefined, ...(by === "words" && { like: undefined }), [by]: text.trim() });
  });
  const onInput = (/** @type {Event} */ event) => {
    if (!valueOf(event) && (place.words || place.name) && !(event instanceof InputEvent)) go({ ...place, name: undefined, words: undefined });
  };
  return html`
    <header id="filters">
      <form key=${JSON.stringify([place.words, place.name])} role="search" onSubmit=${search}>
        <input id="search" name="text" type="search" maxlength="200" autocomplete="off" aria-label="Search" defaultValue=${place.words ?? place.name ?? ""}
          placeholder=${state.knows_words ? "Search, such as: a dog on a beach" : "Search by file name"} onInput=${onInput} />
        <select id="by" name="by" aria-label="Search by" hidden=${!state.knows_words} onChange=${(/** @type {Event} */ event) => {
          const { form } = /** @type {HTMLSelectElement} */ (event.currentTarget);
          if (form?.text.value) form.requestSubmit();
        }}>
          ${state.knows_words && html`<option value="words">By words</option>`}
          <option value="name" defaultSelected=${Boolean(place.name)}>By file name</option>
        </select>
      </form>
      <select id="of-label" aria-label="Label" value=${place.label ?? ""} onChange=${set("label")}>
        <option value="">All labels</option><${LabelOptions} />
      </select>
      <select id="in-state" aria-label="Answer" value=${place.state ?? ""} onChange=${set("state")}>
        ${Object.entries(STATES).map(([value, text]) => html`<option value=${value}>${text}</option>`)}
      </select>
      ${place.like && html`<${Link} id="like" class="button" title="Stop searching by likeness" to=${{ ...place, like: undefined }}>
        Like <${Picture} image=${{ id: Number(place.like), name: "this picture" }} /> ✕<//>`}
      ${place.step && html`<${Link} id="of-step" class="button" to=${{ ...place, step: undefined }}>One step of the history ✕<//>`}
    </header>`;
}

/**
 * @param {{count: number, of: number, label: string, onAnswer: (value: Value | null) => void,
 *   onLabel: (name: string) => void, onSelect: (all: boolean) => void}} props
 */
export function SelectionBar({ count, of, label, onAnswer, onLabel, onSelect }) {
  return html`
    <footer id="selection" class="bar">
      <strong>${number(count)} selected</strong>
      ${count < of && html`<button id="select-all" onClick=${() => onSelect(true)}>Select all ${number(of)}</button>`}
      <button id="select-none" onClick=${() => onSelect(false)}>None</button>
      <span class="answering">
        ${app.place.label ? html`<span class="name">${label}</span>` : html`
          <select aria-label="The label to answer" value=${label} onChange=${(/** @type {Event} */ event) => onLabel(valueOf(event))}>
            <option value="">Choose a label</option><${LabelOptions} />
          </select>`}
        <${Choices} about=${label} onChoose=${onAnswer} />
        <button id="erase" onClick=${() => onAnswer(null)}>Clear</button>
      </span>
    </footer>`;
}

const LabelOptions = () => app.state.labels.map(({ name }) => html`<option key=${name} value=${name}>${name}</option>`);
