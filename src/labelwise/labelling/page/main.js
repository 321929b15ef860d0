// The frame around the views.

import { render } from "preact";
import { useState } from "preact/hooks";
import { drafts } from "./drafts.js";
import { Finish } from "./finish.js";
import { Gallery } from "./gallery.js";
import { History } from "./history.js";
import { Labels } from "./labels.js";
import { html, Link } from "./parts.js";
import { Questions } from "./questions.js";
import { post } from "./server.js";
import { redo, undo } from "./steps.js";
import { app, follow, go, step } from "./store.js";
import { counted, fileName, number, percent, stepInWords } from "./words.js";

const VIEWS = new Map([["gallery", Gallery], ["history", History], ["finish", Finish]]);

function App() {
  const [, redraw] = useState({});
  app.draw = () => redraw({});
  const { state, place, lost } = app;
  document.body.ariaBusy = String(app.isBusy || !state);
  document.body.dataset.view = app.isClosed ? "closed" : place.view ?? "questions";
  if (app.isClosed) return html`<section id="closed" class="panel"><h2>The app is closed</h2><p>Your answers are in ${state.table}. The same command opens it again.</p></section>`;
  if (!state) return lost && html`<p id="problem" class="problem" role="alert">${lost}</p>`;
  document.title = `Labelling ${fileName(state.table)}`;
  return html`
    <${Masthead} />
    <${Notices} />
    <main><${VIEWS.get(place.view ?? "") ?? Questions} />${state.labels.length > 0 && html`<${Labels} />`}</main>`;
}

function Masthead() {
  const { state, place, failure } = app;
  const { table, images, answers, unreadable, labels, can_undo, can_redo } = state;
  const tab = (/** @type {string | undefined} */ view, /** @type {string} */ name) =>
    html`<${Link} id="to-${name.toLowerCase()}" to=${{ view }} aria-current=${view === place.view ? "page" : undefined}>${name}<//>`;
  const saved = failure ? html`<output id="saved" class="failed">Not saved</output>`
    : drafts().length ? html`<${Link} id="saved" class="unsaved" to=${{}} title="Go to your marks">Not saved yet<//>`
    : html`<output id="saved" class="saved">${answers > 0 && "✓ Saved"}</output>`;
  return html`
    <header class="masthead">
      <div>
        <h1>${fileName(table)}</h1>
        <p id="counts">${[counted(images, "picture"), counted(answers, "answer"), unreadable && `${number(unreadable)} unreadable`].filter(Boolean).join(" · ")}</p>
      </div>
      <nav>${tab(undefined, "Questions")}${tab("gallery", "Gallery")}${labels.length > 0 && tab("labels", "Labels")}${tab("history", "History")}${labels.length > 0 && tab("finish", "Finish")}</nav>
      ${saved}
      <button id="undo" class="repeats" disabled=${!can_undo} onClick=${() => undo()}>Undo</button>
      <button id="redo" class="repeats" disabled=${!can_redo} onClick=${() => redo()}>Redo</button>
    </header>`;
}

function Notices() {
  const { state: { problems, disputed, table, images, unprepared, finish }, lost, failure, place } = app;
  const problem = lost || failure || problems.map((text) => `${text} Your answers are safe.`).join(" ");
  const settle = (/** @type {string} */ path, /** @type {Step} */ { number }) => () => step(() => post(path, { step: number }));
  const isTraining = finish?.stage === "training" && place.view !== "finish";
  return html`
    ${problem && html`<p id="problem" class="problem" role="alert">${problem}</p>`}
    ${disputed.slice(0, 1).map((edit) => html`
      <div id="disputed" class="notice" role="alert">
        <p><strong>${fileName(table)} was saved without some answers.</strong> That may be your edit, or an editor's old copy. ${stepInWords(edit)}.</p>
        <button id="keep-answers" onClick=${settle("/api/undo", edit)}>Keep my answers</button>
        <button id="take-edit" onClick=${settle("/api/redo", edit)}>Let the edit stand</button>
      </div>`)}
    ${isTraining && html`<p id="training" class="progress"><progress></progress><${Link} to=${{ view: "finish" }}>Training the tagger<//></p>`}
    ${unprepared > 0 && !isTraining && html`
      <p id="prepared" class="progress"><progress max=${images} value=${images - unprepared}></progress>
        ${number(images - unprepared)} of ${number(images)} pictures prepared (${percent(1 - unprepared / images)} %)</p>`}`;
}

render(html`<${App} />`, /** @type {HTMLElement} */ (document.getElementById("app")));
follow().then(() => app.state?.finish?.stage === "training" && !location.search.includes("&") && go({ view: "finish" }, { replace: true }));
