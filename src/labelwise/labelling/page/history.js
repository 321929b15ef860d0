// Every step so far, the newest first. Any answers can be undone, and redone.

import { useState } from "preact/hooks";
import { html, Link, Picture, useReply } from "./parts.js";
import { redo, undo } from "./steps.js";
import { app } from "./store.js";
import { counted, fileName, stepInWords } from "./words.js";

export const History = () => html`<section id="history"><ol><${Steps} /></ol></section>`;

/** A page of them, and the way to the next. @param {{before?: number}} props */
function Steps({ before }) {
  const [reply] = useReply("/api/history", { before }, app.state.revision);
  const [end, setEnd] = useState(/** @type {number | null} */ (null));
  if (!reply) return null;
  const steps = /** @type {Step[]} */ (reply.steps);
  const last = steps.at(-1)?.number;
  if (last === undefined) return html`<li class="empty">Nothing has been done yet.</li>`;
  return html`
    ${steps.map((step) => html`<${Row} key=${step.number} step=${step} />`)}
    ${reply.more && (end === null ? html`<li class="empty"><button onClick=${() => setEnd(last)}>Earlier steps</button></li>` : html`<${Steps} before=${last} />`)}`;
}

/** @param {{step: Step}} props */
function Row({ step }) {
  const { number, time, outside, undone, can_turn, images, image_count } = step;
  const when = time && new Date(1000 * time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const why = can_turn ? "" : "Later steps rest on this one";
  return html`
    <li class="step ${undone ? "undone" : ""}">
      <div>
        <p>${stepInWords(step)}</p>
        <small>${[undone && "Not in effect", outside && `From the command, or an edit of ${fileName(app.state.table)}`, when].filter(Boolean).join(" · ")}</small>
      </div>
      ${image_count > 0 && html`
        <${Link} class="strip" title="See ${counted(image_count, "picture")} in the gallery"
          to=${{ view: "gallery", step: String(number), label: labelOf(step) }}>
          ${images.slice(0, 5).map((image) => html`<${Picture} key=${image.id} image=${image} />`)}${image_count > 5 && html`<small>+${image_count - 5}</small>`}
        <//>`}
      <button disabled=${!can_turn} title=${why} onClick=${() => (undone ? redo : undo)(number)}>${undone ? "Redo" : "Undo"}</button>
    </li>`;
}

const labelOf = (/** @type {Step} */ { labels, label_count }) =>
  label_count === 1 ? app.state.labels.find(({ name }) => name === labels[0])?.name : undefined;
