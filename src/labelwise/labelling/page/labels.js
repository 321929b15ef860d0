// The side of the page: each label's verdict, and the ways to add and change labels.

import { useState } from "preact/hooks";
import { drafts, rename } from "./drafts.js";
import { blur, Dialog, html, Link, submitted } from "./parts.js";
import { post } from "./server.js";
import { app, go, step, update } from "./store.js";
import { counted, fileName, number, percent, verdictOf } from "./words.js";

/** Their first grids come next. @param {string} text */
export const addLabels = (text) => step(async () => {
  await post("/api/labels", { text });
  blur();
  update({ turn: app.turn + 1 });
});

const explain = () => /** @type {HTMLElement | null} */ (document.querySelector(".open-legend"))?.click();

export function Labels() {
  const { state, place } = app;
  const [edited, setEdited] = useState("");
  const label = state.labels.find(({ name }) => name === edited);
  const accepted = state.labels.filter((each) => verdictOf(each).tone === "accept").length;
  const placeOf = (/** @type {string} */ name) => {
    const own = name === place.label ? undefined : name;
    return place.view === "gallery" ? { ...place, label: own, image: undefined } : { label: own };
  };
  const add = submitted(async ({ text }, form) => {
    if (!(await addLabels(text))) return;
    form.reset();
    if (app.place.view !== "gallery" && Object.keys(app.place).length) go({});
  });
  return html`
    <aside id="side">
      <header><h2>Labels</h2><output id="accepted">${accepted} of ${state.labels.length} accepted</output>
        <button id="explain" class="small" aria-label="What the verdicts mean" onClick=${explain}>?</button></header>
      <ul id="labels">${state.labels.map((each) => html`
        <li key=${each.name} class=${each.name === place.label ? "chosen" : ""}>
          <${Link} class="label" to=${placeOf(each.name)} aria-current=${each.name === place.label}><${Standing} label=${each} /><//>
          <button class="edit" aria-label="Change ${each.name}" title="Rename, describe, merge or remove" onClick=${() => setEdited(each.name)}>⋯</button>
        </li>`)}
      </ul>
      <form id="adding" onSubmit=${add}>
        <input name="text" placeholder="Another label" aria-label="Another label" autocomplete="off" required />
        <button>Add</button>
      </form>
      <${state.tags ? OfBatch : OfSample} />
      ${label && html`<${Editor} label=${label} onClose=${() => setEdited("")} />`}
    </aside>`;
}

/** @param {{label: Label}} props */
function Standing({ label }) {
  const { name, yes, no, ap, too_rare, batch } = label;
  const { tone, text } = verdictOf(label);
  const audit = batch?.audit?.answered ? batch.audit : null;
  return html`
    <span class="name">${name}</span><span class="verdict ${tone}">${text}</span>
    <small>${number(yes)} yes · ${number(no)} no${batch ? batch.asks_left > 0 && ` · ${counted(batch.asks_left, "ask")} left` : ap && ` · AP ${ap[0].toFixed(2)}`}</small>
    ${too_rare && !batch && html`<small>The folder has too few examples to prove it.</small>`}
    ${audit && audit.yes > 0 && html`<${Range} name="Right" of="Of the batch's tags, the share that is true" range=${audit.precision} />`}
    ${audit && html`<${Range} name="Found" of="Of the pictures with the label, the share that got yes or ask" range=${audit.recall} />`}`;
}

/** @param {{name: string, of: string, range: Interval}} props */
function Range({ name, of, range: [low, high] }) {
  const style = { "--low": `${100 * low}%`, "--high": `${100 * high}%`, "--level": `${100 * app.state.level}%` };
  return html`
    <span class="range" title=${of}>
      ${name}<span class="track" style=${style}><i></i></span><output>${percent(low) < percent(high) && `${percent(low)}–`}${percent(high)} %</output>
    </span>`;
}

function OfSample() {
  const { quality: { images, groups, map }, refitting, undrawn, answers } = app.state;
  const grouped = groups < images ? ` in ${counted(groups, "group")}` : "";
  return html`
    <footer id="basis">
      <p>${images ? `The verdicts rest on ${counted(images, "random picture")}${grouped}.` : "Verdicts come from a random sample, which is mixed in as you go."}
        ${map && html` <span id="map">mAP ${map[0].toFixed(2)} (${map[1].toFixed(2)} to ${map[2].toFixed(2)}).</span>`}
        ${refitting && answers > 0 && html` <i>Updating…</i>`}</p>
      ${undrawn > 0 && html`<${Link} id="sample" class="button small" to=${{ only: "sample" }}>Answer more of the sample<//>`}
    </footer>`;
}

function OfBatch() {
  const { labels, tags } = app.state;
  const left = (/** @type {"audit_left" | "asks_left"} */ kind) => labels.reduce((sum, { batch }) => sum + (batch?.[kind] ?? 0), 0);
  const [audit, asks] = [left("audit_left"), left("asks_left")];
  return html`
    <footer id="basis">
      <p>The audit of ${fileName(tags ?? "")}. Each range holds the true share at least 9 times in 10, and narrows as you answer.</p>
      ${audit > 0 && html`<${Link} id="audit" class="button small" to=${{ only: "audit" }}>Audit: ${number(audit)} left<//>`}
      ${asks > 0 && html`<${Link} id="asks" class="button small" to=${{ only: "asks" }}>Asks: ${number(asks)} left<//>`}
    </footer>`;
}

/** @param {{label: Label, onClose: () => void}} props */
function Editor({ label: { name, words }, onClose }) {
  const [refusal, setRefusal] = useState("");
  const others = app.state.labels.filter((each) => each.name !== name);
  /** @param {string} action @param {object} body @param {string} [note] */
  const send = (action, body, note) => step(async () => {
    const { renamed } = await post(`/api/labels/${action}`, { name, ...body });
    const now = Object.values(renamed)[0] ?? (action === "remove" ? undefined : name);
    if (action === "change") rename(name, now);
    if (app.place.label === name) go({ ...app.place, label: now }, { replace: true });
    onClose();
    update({ turn: app.turn + 1 });
    if (note) say(`${note} Undo takes that back.`);
  }, setRefusal);
  const change = submitted((given) => send("change", { new_name: given.name, words: given.words === words ? null : given.words }));
  const merge = submitted(({ into }) => {
    const hasMarks = drafts().some(({ asked }) => asked.labels.includes(name));
    if (hasMarks && !confirm(`Merge, and drop your unsaved marks for “${name}”?`)) return;
    send("merge", { into }, `Merged “${name}” into “${into}”.`);
  });
  return html`
    <${Dialog} title="Change a label" onClose=${onClose}>
      <form id="changing" onSubmit=${change}>
        <label>Name<input name="name" defaultValue=${name} maxlength="100" autocomplete="off" required autofocus /></label>
        ${app.state.knows_words && html`
          <label>Describing words<input name="words" defaultValue=${words} maxlength="200" autocomplete="off" placeholder="such as: a bird of prey in flight" />
            <small>The model looks for these in place of the name.</small></label>`}
        <button class="primary">Save</button>
      </form>
      ${others.length > 0 && html`
        <form id="merging" onSubmit=${merge}>
          <label>Merge into<select name="into" required><option value="">Choose a label</option>${others.map((each) => html`<option value=${each.name}>${each.name}</option>`)}</select>
            <small>A picture gets yes if it has either label, and no if it is known to lack both. A no for just one of them becomes unanswered.</small></label>
          <button>Merge</button>
        </form>`}
      <form id="removing" onSubmit=${submitted(() => send("remove", {}, `Removed “${name}” and its answers.`))}>
        <button class="danger">Remove the label and its answers</button>
      </form>
      ${refusal && html`<p class="caution" role="alert">${refusal}</p>`}
    <//>`;
}
