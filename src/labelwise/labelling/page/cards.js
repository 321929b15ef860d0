// One picture of the gallery: as a card, and large with all its labels.

import { useState } from "preact/hooks";
import { Choices, html, Link, Picture, useReply, valueOf } from "./parts.js";
import { app } from "./store.js";
import { fileName, percent, WORDS } from "./words.js";

const MANY_LABELS = 12;

/** @typedef {(images: number[], label: string, value: Value | null) => void} Answer */

/** A label may be called `constructor`. @template T @param {Record<string, T>} byLabel @param {string} label */
const own = (byLabel, label) => (Object.hasOwn(byLabel, label) ? byLabel[label] : undefined);

/**
 * @param {{image?: Described, label?: string, isCurrent: boolean, isSelected: boolean, answer: Answer,
 *   onOpen: (event: MouseEvent) => void, onSelect: (event: MouseEvent) => void}} props
 */
export function Card({ image, label, isCurrent, isSelected, answer, onOpen, onSelect }) {
  if (!image) return html`<div class="card"></div>`;
  const value = label ? own(image.answers, label) : undefined;
  return html`
    <div class="card ${isCurrent ? "current" : ""} ${isSelected ? "selected" : ""}" data-id=${image.id} data-value=${value}>
      <button class="open repeats" aria-label=${image.name} title=${image.name} onClick=${onOpen}><${Picture} image=${image} heatOf=${label} /></button>
      <button class="pick repeats" role="checkbox" aria-checked=${isSelected} aria-label="Select" title="Select" onClick=${onSelect}></button>
      <p class="file"><bdi>${fileName(image.name)}</bdi></p>
      ${label
        ? html`<p class="own"><${Chance} image=${image} label=${label} />
            <${Choices} isShort about=${label} value=${value} onChoose=${(/** @type {Value?} */ it) => answer([image.id], label, it)} /></p>`
        : html`<${Chips} image=${image} />`}
    </div>`;
}

/** The yeses and doubts, and then the tags that have no such answer. @param {{image: Described}} props */
function Chips({ image: { answers, tags, chances } }) {
  const shown = Object.entries(answers).filter(([label, value]) => value !== "no" || tags.includes(label));
  const guessed = tags.filter((label) => !own(answers, label)).sort((x, y) => chances[y] - chances[x]);
  const noes = Object.keys(answers).length - shown.length;
  return html`<p class="chips">
    ${shown.map(([label, value]) => html`<span class="chip" data-value=${value} title="Your answer: ${WORDS[value]}">${label}</span>`)}
    ${guessed.map((label) => html`<span class="chip model" title="The model's tag">${label} ${percent(chances[label])} %</span>`)}
    ${noes > 0 && html`<small>${noes} no</small>`}
  </p>`;
}

/** @param {{image: Described, label: string}} props */
function Chance({ image, label }) {
  const [chance, isTagged] = [own(image.chances, label), image.tags.includes(label)];
  if (chance === undefined) return html`<span></span>`;
  return html`<span class="chip model ${isTagged ? "" : "untagged"}" title="The model ${isTagged ? "tags" : "does not tag"} it">${percent(chance)} %</span>`;
}

/** @param {{id: number, answer: Answer}} props */
export function Details({ id, answer }) {
  const { state, place } = app;
  const [reply] = useReply("/api/images", { ids: id, every: true }, [state.revision, state.refitting].join());
  const [sought, setSought] = useState("");
  const [order] = useState(/** @type {Map<string, number>} */ (new Map())); // It stays, so that no row moves under the pointer.
  const image = /** @type {Described | undefined} */ (reply?.images[0]);
  const rank = (/** @type {string} */ label) => {
    const given = image && (label === place.label ? 3 : own(image.answers, label) === "yes" ? 2 : own(image.chances, label) ?? 0);
    return order.set(label, order.get(label) ?? given ?? 0).get(label) ?? 0;
  };
  const labels = image ? state.labels.map(({ name }) => name).sort((x, y) => rank(y) - rank(x)) : [];
  return html`
    <div class="details">
      <${Picture} image=${{ id, name: "" }} isLarge heatOf=${place.label} />
      <section>
        <p class="path">${image?.name}</p>
        <${Link} id="alike" class="button" to=${{ view: "gallery", label: place.label, like: String(id) }}>Find pictures like this<//>
        ${labels.length > MANY_LABELS && html`<input type="search" placeholder="Find a label" aria-label="Find a label"
          onInput=${(/** @type {Event} */ event) => setSought(valueOf(event).trim().toLowerCase())} />`}
        <ul>${image && labels.filter((label) => label.toLowerCase().includes(sought)).map((label) => html`
          <li key=${label} data-value=${own(image.answers, label)}>
            <span class="name">${label}</span><${Chance} image=${image} label=${label} />
            <${Choices} isShort about=${label} value=${own(image.answers, label)} onChoose=${(/** @type {Value?} */ it) => answer([id], label, it)} />
          </li>`)}
        </ul>
      </section>
    </div>`;
}
