// From one question to the next, and what stands in their place at the start and the end.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { drafts, freshened, isTouched, nameOf } from "./drafts.js";
import { addLabels } from "./labels.js";
import { html, Link, submitted } from "./parts.js";
import { Question } from "./question.js";
import { get, pictureOf } from "./server.js";
import { wishOf } from "./steps.js";
import { app, go, messageOf, update } from "./store.js";
import { counted, number, verdictOf } from "./words.js";

export function Questions() {
  const { state, place, turn } = app;
  const wish = wishOf(place);
  const [shown, setShown] = useState(/** @type {{draft: Draft, key: string} | null} */ (null));
  const key = `${turn} ${wish}`;
  const isCurrent = shown?.key === key;

  useLayoutEffect(() => {
    let isWanted = true;
    next(place).then((draft) => {
      if (!isWanted) return;
      if (draft.asked.granted !== false || !(place.label || place.only)) return setShown({ draft, key });
      go({}, { replace: true });
      say("There is no more of that to ask.");
    }, (error) => isWanted && !app.lost && say(messageOf(error)));
    return () => (isWanted = false);
  }, [key, Boolean(app.lost)]);

  // Another tab may have answered what is on show, and new verdicts may call for more questions.
  const outlook = useRef("");
  useLayoutEffect(() => {
    const now = JSON.stringify([state.refitting, state.unprepared, state.labels.map(verdictOf)]);
    if (!shown || !isCurrent || app.isBusy || document.querySelector("dialog[open]")) return;
    const { asked } = shown.draft;
    const isOld = state.revision > asked.revision || (asked.kind === "done" && now !== outlook.current);
    outlook.current = now;
    if (isOld && !drafts().some((draft) => nameOf(draft) === nameOf(shown.draft))) update({ turn: turn + 1 });
  });

  const kind = state.labels.length ? shown?.draft.asked.kind : "labels";
  if (kind === "labels" && !state.labels.length) return html`<${Naming} />`;
  if (kind === "done") return html`<${Done} />`;
  if (!shown || kind === "labels") return html`<${Preparing} />`;
  return html`<${Question} key=${shown.key + nameOf(shown.draft)} first=${shown.draft} isCurrent=${isCurrent} />`;
}

/** Unsaved marks come before a new question. @param {Place} place @returns {Promise<Draft>} */
async function next({ label, only }) {
  const wish = wishOf({ label, only });
  const suits = (/** @type {Draft} */ { asked, wish: own }) =>
    own === wish || (label ? asked.kind === "grid" && asked.labels[0] === label : !only);
  const kept = drafts().filter(isTouched).find(suits);
  const fresh = kept && (await freshened(kept));
  if (fresh) return { ...fresh, asked: { ...fresh.asked, granted: true } };
  const asked = await get("/api/question", { label, only });
  if (asked.images.length) get("/api/upcoming", { label, only }).then(prefetch, () => {});
  return { asked, wish, marks: {} };
}

function prefetch(/** @type {Asked} */ { kind, images }) {
  for (const { id } of images) Object.assign(new Image(), { fetchPriority: "low", src: pictureOf(id, kind === "image") });
}

function Naming() {
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  useLayoutEffect(() => field.current?.focus(), []);
  const onKeyDown = (/** @type {KeyboardEvent} */ event) =>
    void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && field.current?.form?.requestSubmit());
  return html`
    <form id="naming" class="panel" onSubmit=${submitted(({ text }) => addLabels(text))}>
      <h2>What should the pictures be tagged with?</h2>
      <p>Name the labels, between commas or one a line. ${app.state.knows_words && "The model knows what most words look like, so it begins with the likeliest pictures. "}You can add more later.</p>
      <textarea ref=${field} name="text" rows="4" placeholder="dog, bicycle, red kite" aria-label="Labels" required onKeyDown=${onKeyDown}></textarea>
      <button class="primary">Start</button>
    </form>`;
}

function Preparing() {
  const { images, unprepared } = app.state;
  return html`
    <section id="preparing" class="panel" aria-busy="true">
      <h2>Looking for the first pictures…</h2>
      <progress></progress>
      ${unprepared > 0 && html`<p>${number(images - unprepared)} of ${counted(images, "picture")} are prepared. You can begin long before the last.</p>`}
    </section>`;
}

function Done() {
  const { labels, refitting, undrawn, tags } = app.state;
  const accepted = labels.filter((label) => verdictOf(label).tone === "accept").length;
  const [title, reason] = tags ? ["The batch is answered", "Its audit and its asks all have your answers."]
    : !undrawn ? ["Nothing is left to ask", "Every label of every picture has an answer."]
    : accepted === labels.length ? ["Every label is accepted", "You can take the model's tags for the other pictures unseen."]
    : ["More questions would help little", `${number(accepted)} of ${counted(labels.length, "label")} can be accepted. The others are better checked by hand, in the gallery.`];
  return html`
    <section id="done" class="panel">
      <h2>${title}</h2>
      <p>${reason} ${refitting && !tags && "The verdicts are still taking in your last answers."}</p>
      <div class="buttons">
        ${undrawn > 0 && html`<${Link} class="button" id="go-on" to=${{ only: "all" }}>Go on anyway<//>`}
        <${Link} class="button" to=${{ view: "gallery" }}>See the gallery<//>
        <${Link} class="button primary" to=${{ view: "finish" }}>Finish<//>
      </div>
    </section>`;
}
