// Finish: training the tagger, its verdicts, and the final tags. The server does the work, and this only shows it.

import { useState } from "preact/hooks";
import { drafts } from "./drafts.js";
import { html, Link, useReply } from "./parts.js";
import { post } from "./server.js";
import { app, step, update } from "./store.js";
import { counted, fileName, number, percent, quoted, verdictOf } from "./words.js";

const train = () => step(() => post("/api/finish", { stay: true }));
const close = () => step(async () => (await post("/api/close"), update({ isClosed: true })), say);

export function Finish() {
  const { finish, tags, revision } = app.state;
  const isAtWork = finish?.stage === "training" || finish?.stage === "tagging";
  const isDone = finish?.stage === "done";
  return html`
    <section id="finishing">
      ${drafts().length > 0 && html`<p class="panel caution">Some of your marks are not saved yet. <${Link} to=${{}}>Go back to them<//></p>`}
      ${(isDone || (tags && !isAtWork)) && html`<${FinalTags} key=${isDone} version=${[revision, finish?.revision].join()} />`}
      ${isAtWork ? html`<${AtWork} attempt=${finish} />` : isDone ? html`<${Trained} attempt=${finish} />` : html`<${Untrained} />`}
    </section>`;
}

function Untrained() {
  const { labels, answers, finish, tags, undrawn } = app.state;
  const withTone = (/** @type {string[]} */ ...tones) => labels.filter((label) => tones.includes(verdictOf(label).tone)).map(({ name }) => name);
  const open = withTone("more", "none");
  return html`
    <div class="panel">
      <h2>Train ${tags ? "a new" : "the"} tagger</h2>
      <p>It learns from your ${counted(answers, "answer")}, and then tags the whole folder. You can go on labelling afterwards.</p>
      ${!tags && html`<${Verdicts} accepted=${withTone("accept")} unproven=${withTone("more")} checked=${withTone("check")} pending=${withTone("none")} />`}
      ${finish?.error && html`<p class="caution" role="alert">${finish.error}</p>`}
      <div class="buttons">
        ${!tags && open.length > 0 && undrawn > 0 && html`<${Link} class="button" to=${{}}>Answer more first<//>`}
        ${tags && html`<button id="close" onClick=${close}>Close the app</button>`}
        <button id="train" class=${tags ? "" : "primary"} disabled=${!answers} onClick=${train}>Train the tagger</button>
      </div>
    </div>`;
}

/** @param {{attempt: Attempt}} props */
function AtWork({ attempt: { stage, seconds } }) {
  const { images, unprepared } = app.state;
  const isWaiting = stage === "tagging" && unprepared > 0;
  return html`
    <div id="at-work" class="panel" aria-busy="true">
      <h2>${stage === "training" ? "Training the tagger" : "Tagging the folder"}</h2>
      ${isWaiting ? html`<progress key="known" max=${images} value=${images - unprepared}></progress>` : html`<progress key="unknown"></progress>`}
      <p>Step ${stage === "training" ? 1 : 2} of 2, ${counted(seconds, "second")} so far. ${isWaiting && `${counted(unprepared, "picture")} to go. `}It goes on if you reload or
        leave this page. After Ctrl-C, the same command takes it up again.</p>
    </div>`;
}

/** @param {{attempt: Attempt}} props */
function Trained({ attempt: { run, commands, revision } }) {
  const isOld = app.state.revision > revision;
  return html`
    <div id="trained" class="panel">
      <h2>The tagger is trained</h2>
      <p>It is in ${run}. ${isOld && "You have answered more since. The final tags have those answers, and the tagger does not. "}For other pictures:</p>
      <pre>${commands?.join("\n")}</pre>
      <div class="buttons">
        ${isOld && html`<button id="train" onClick=${train}>Train again</button>`}
        <button id="close" onClick=${close}>Close the app</button>
      </div>
    </div>`;
}

/** @param {{version: string}} props */
function FinalTags({ version }) {
  const { tags, finish, labels } = app.state;
  const isOfBatch = finish?.stage !== "done";
  const [offer, refusal] = /** @type {[Offer | null, string]} */ (useReply("/api/final", {}, version));
  const [guesses, setGuesses] = useState(isOfBatch);
  const [outcome, setOutcome] = useState("");
  if (!offer) return html`<p class="panel">${refusal || "Counting the tags…"}</p>`;
  const withWord = (/** @type {(word: string?) => boolean} */ test) => Object.keys(offer.verdicts).filter((name) => test(offer.verdicts[name]));
  const { images, yours, models, open } = guesses ? offer.guessed : offer.sure;
  const more = offer.guessed.models - offer.sure.models;
  const missed = labels.filter(({ batch }) => isOfBatch && batch?.audit?.recall_verdict === "misses too many").map(({ name }) => name);
  const write = (/** @type {"table" | "xmp"} */ to) => step(async () => {
    setOutcome("Writing…");
    const done = await post("/api/final", { to, guesses });
    const alone = done.left_alone?.length ? ` ${counted(done.left_alone.length, "file")} could not be changed, such as ${done.left_alone[0]}.` : "";
    setOutcome(done.table ? `Wrote ${done.table}.` : `Added ${counted(done.added, "keyword")}, in ${number(done.created)} new and ${number(done.changed)} changed sidecars.${alone}`);
  }, setOutcome);
  return html`
    <div id="final" class="panel">
      <h2>The final tags</h2>
      <${Verdicts} accepted=${withWord((word) => word === "accept")} checked=${withWord((word) => word === "check by hand")}
        unproven=${withWord((word) => word !== "accept" && word !== "check by hand")} />
      <p id="tally">${counted(images, "picture")} get ${counted(yours, "tag")} from your answers, and ${number(models)} from ${isOfBatch ? fileName(tags ?? "") : "the tagger"}.
        ${open > 0 && ` ${counted(open, "question")} stay${open === 1 ? "s" : ""} open.`}</p>
      ${missed.length > 0 && html`<p id="missed" class="caution">The batch misses too many pictures of ${quoted(missed)}, so its noes there stay open.</p>`}
      ${more > 0 && html`
        <label class="check"><input id="guesses" type="checkbox" checked=${guesses} onChange=${() => (setGuesses(!guesses), setOutcome(""))} />
          Include the model's ${counted(more, "other tag")}. Fewer than ${percent(app.state.level)} % of those may be right.</label>`}
      <div class="buttons">
        <button id="as-xmp" disabled=${!(yours + models)} title="Adds keywords in a sidecar beside each picture" onClick=${() => write("xmp")}>Write XMP sidecars</button>
        <button id="as-table" class="primary" onClick=${() => write("table")}>Save as a table</button>
      </div>
      ${outcome && html`<p id="outcome" role="status">${outcome}</p>`}
    </div>`;
}

/** @param {Record<"accepted" | "unproven" | "checked", string[]> & {pending?: string[]}} props */
function Verdicts({ accepted, unproven, checked, pending = [] }) {
  const rows = /** @type {const} */ ([
    ["accept", "Accept", accepted], ["more", "Too few answers to tell", unproven], ["check", "Check by hand", checked], ["none", "No verdict yet", pending],
  ]);
  return html`<dl class="verdicts">${rows.map(([tone, title, names]) => names.length > 0 && html`
    <dt><span class="verdict ${tone}">${title}</span></dt><dd class=${tone}>${names.join(", ")}</dd>`)}</dl>`;
}
