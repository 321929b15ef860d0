// From one question to the next, and what the keys and the buttons do.

const POLL_MILLISECONDS = 1000;

let state, question; // `question` is null where there is none to answer
let shownRevision = -1;
let wish = {}; // More of one `label`, or `validation` images
let isBusy = false;
let isOver = false;
let failure = null; // Why the last step was not saved

const enlarged = new Enlarged(move, heatButton());
const ending = newDialog("ending", "Finish", element("h2", {}, "Finish"));
const endingBody = ending.appendChild(element("section"));

/** One step at a time, so that a repeated key cannot answer a question that was never seen. */
async function step(work) {
  if (isBusy || isOver) return;
  isBusy = document.body.ariaBusy = true;
  try {
    await work();
  } catch (error) {
    say(error.message);
  }
  await refresh();
  isBusy = document.body.ariaBusy = false;
}

async function refresh() {
  let lost = null;
  try {
    state = await get("/api/state");
    showState();
  } catch (error) {
    lost = error.message;
  }
  if (isOver) return;
  const problems = lost ? [lost] : failure ? [failure] : state.problems.map((text) => `${text} Your answers are safe.`);
  Object.assign(byId("problem"), { hidden: !problems.length, textContent: problems.join(" ") });
}

function showState() {
  const { table, images, answers, unprepared, unreadable, labels } = state;
  document.title = byId("title").textContent = `Labelling ${table.split(/[\\/]/).at(-1)}`;
  byId("counts").textContent = [
    counted(images, "image"),
    counted(answers, "answer"),
    unreadable && `${unreadable.toLocaleString("en")} unreadable`,
    unprepared && `${Math.floor(100 * (1 - unprepared / images))} % prepared`,
    state.finishing && "training the tagger",
  ].filter(Boolean).join(" · ");
  byId("undo").disabled = !state.can_undo;
  byId("finish").disabled = !answers;
  byId("finish").classList.toggle("primary", state.quality.trend === "flat" || !byId("done").hidden);
  byId("progress").hidden = !labels.length;
  byId("validate").ariaPressed = String("validation" in wish);
  showQuality(state.quality, state.refitting);
  showLabels(labels, wish.label, { choose: (label) => askFor(label === wish.label ? {} : { label }), remove: removeLabel });
}

function showSaved() {
  const status = failure ? "failed" : question?.isTouched ? "unsaved" : shownRevision > 0 ? "saved" : "";
  byId("saved").className = status;
  byId("saved").value = { failed: "Not saved", unsaved: "Not saved yet", saved: "✓ Saved" }[status] ?? "";
}

async function next() {
  const asked = await get("/api/question", wish);
  const isGranted = "label" in wish ? asked.kind === "grid" && asked.labels[0] === wish.label : asked.validation;
  if (Object.keys(wish).length && !isGranted) {
    wish = {};
    say("There is no more of that to ask just now.");
  }
  show(asked);
  const prefetch = ({ kind, images }) => images.forEach((image) => (new Image().src = pictureOf(image, kind === "image")));
  if (question) get("/api/upcoming", wish).then(prefetch, () => {});
}

function show(asked, given = []) {
  enlarged.close();
  shownRevision = asked.revision;
  const unreadable = () => setTimeout(() => asked === question?.asked && step(next), POLL_MILLISECONDS);
  question = asked.images.length ? new Question({ ...asked, asked }, given, { change: showSaved, enlarge, unreadable }) : null;
  document.body.dataset.kind = asked.kind;
  document.body.classList.toggle("has-heat", Boolean(question?.isGrid && !asked.validation));
  [byId("naming").hidden, byId("done").hidden] = [asked.kind !== "labels", asked.kind !== "done"];
  byId("asking").hidden = byId("save").disabled = !question;
  showSaved();
  if (asked.kind === "labels") byId("names").focus();
  if (!question) return;

  const label = element("em", {}, asked.labels[0]);
  byId("heading").replaceChildren(...(question.isGrid ? ["Which of these show ", label, "?"] : ["What does this image show?"]));
  byId("advice").textContent = asked.images[0].likely === null
    ? `Tick every ${question.isGrid ? "image that does" : "label that applies"}. The rest are saved as “no”.`
    : "The ticks are the model's guesses. Correct them, then save.";
  byId("for-validation").hidden = !asked.validation;
  byId("unpin").hidden = !Object.keys(wish).length;
  byId("unpin").textContent = "label" in wish ? "Back to all labels" : "Back to the questions";
  byId("question").replaceChildren(question.drawn);
  scrollTo(0, 0);
}

const save = () => question && step(async () => {
  try {
    await post("/api/answers", { answers: question.answers });
    failure = null;
  } catch (error) {
    failure = `${error.message} These answers are not saved. Your marks are kept, so that you can save again.`;
    return showSaved();
  }
  sessionStorage.removeItem(UNSAVED);
  await next();
});

const undo = () => step(async () => {
  const { question: asked, answers, added, removed } = await post("/api/undo");
  failure = null;
  if (asked) return show(asked, answers);
  byId("names").value = added.join("\n");
  await next();
  say(`Undone: ${added.length ? `adding “${added.join(", ")}”` : removed.length ? `removing “${removed}”` : counted(answers.length, "answer")}.`);
});

function askFor(wanted) {
  step(() => ((wish = wanted), next()));
}

function addLabels(event, field) {
  event.preventDefault();
  const names = field.value.split("\n").filter((name) => name.trim());
  if (!names.length) return;
  step(async () => {
    await post("/api/labels", { names });
    field.value = "";
    document.activeElement.blur();
    await next();
  });
}

function removeLabel(name) {
  step(async () => {
    await post("/api/labels/remove", { name });
    if (wish.label === name) wish = {};
    await next();
    say(`Removed “${name}” and its answers. Undo brings them back.`);
  });
}

function offerEnding() {
  const advice = state.quality.images < 100 && `A promise of precision rests on the validation images, and there ${
    state.quality.images === 1 ? "is" : "are"} only ${state.quality.images}. “Tag more” adds some.`;
  endingBody.replaceChildren(
    element("p", {}, `This trains the tagger on your ${counted(state.answers, "answer")}, and closes the app. The same command opens it again, to go on.`),
    question?.isTouched ? element("p", { className: "caution" }, "The marks on this question are not saved yet.") : "",
    advice ? element("p", { className: "soft" }, advice) : "",
    button("primary", { id: "train", onclick: train }, "Train the tagger"),
  );
  ending.showModal();
}

async function train() {
  endingBody.replaceChildren(element("p", {}, "Training. The terminal shows how far it is."), element("progress"));
  try {
    const { run, table, map, images } = await post("/api/finish");
    const folder = /^[\w./:\\-]+$/.test(run) ? run : `'${run.replaceAll("'", "'\\''")}'`;
    const commands = [`predict ${folder} NEW_IMAGES --out tags.csv --precision 0.9`, `review ${folder}`, `report ${folder} --out report`];
    isOver = true;
    ending.close();
    document.body.replaceChildren(
      element(
        "section",
        { id: "trained", className: "panel" },
        element("h2", {}, "The tagger is trained"),
        element("p", {}, `${map === null ? "" : `Its mAP is ${fixed(map)} on ${counted(images, "validation image")}. `}The labels are in ${table}. You can close this page. Next:`),
        element("pre", {}, commands.map((command) => `labelwise ${command}`).join("\n")),
      ),
    );
  } catch (error) {
    endingBody.replaceChildren(element("p", { className: "caution", role: "alert" }, error.message));
    if (!ending.open) ending.showModal();
  }
}

function enlarge() {
  const [place, count] = question.isGrid ? [question.current, question.cells.length] : [0, 1];
  enlarged.show(question.drawEnlarged(), place, count);
}

function move(by) {
  question.select(question.current + by);
  question.cell.views[0].scrollIntoView({ block: "nearest" });
  if (enlarged.isOpen && question.isGrid) enlarge();
}

/** A key acts on the question only while that can be seen. */
const onQuestion = (act) => (key) => question && !isOver && !ending.open && act(key);
const answerKey = (key, value) => ({
  keys: { [key]: key },
  does: WORDS[value].toLowerCase(),
  act: onQuestion(() => (question.mark(question.cell, value), move(1))),
  once: true,
});
const STEPS = { arrowleft: -1, arrowright: 1, k: -1, j: 1, arrowup: -1, arrowdown: 1 };
const DIGITS = Object.fromEntries([..."123456789"].map((digit) => [digit, digit === "1" ? "1–9" : null]));
const BINDINGS = [
  {
    keys: { arrowleft: "←", arrowright: "→", k: null, j: null, arrowup: null, arrowdown: null },
    does: "move",
    act: onQuestion((key) => move(STEPS[key] * (/up|down/.test(key) && !enlarged.isOpen ? question.columns : 1))),
  },
  answerKey("y", "yes"),
  answerKey("n", "no"),
  answerKey("c", "unsure"),
  {
    keys: DIGITS,
    does: "tick",
    act: onQuestion((key) => question.cells[key - 1] && question.toggle(question.cells[key - 1])),
    once: true,
    className: "of-image",
  },
  { keys: { f: "f" }, does: "find", act: () => byId("finder")?.focus(), className: "of-long" },
  { keys: { " ": "space" }, does: "enlarge", act: onQuestion(() => (enlarged.isOpen ? enlarged.close() : enlarge())), once: true },
  { keys: { h: "h" }, does: "heat", act: toggleHeat, once: true, className: "of-heat" },
  { keys: { u: "u" }, does: "undo", act: () => ending.open || undo(), once: true },
  { keys: { enter: "enter" }, does: "save", act: onQuestion(save), once: true },
];
// The page's keys must not take a letter from the labels' field, nor Enter from a button that has the focus.
document.body.addEventListener("keydown", (event) => {
  if (event.target.matches(event.key === "Enter" ? "textarea, button" : "textarea")) event.stopPropagation();
});
installLegend(BINDINGS, byId("legend").content, byId("controls").content, heatButton());

byId("save").addEventListener("click", save);
byId("undo").addEventListener("click", undo);
byId("finish").addEventListener("click", offerEnding);
byId("unpin").addEventListener("click", () => askFor({}));
byId("validate").addEventListener("click", () => askFor("validation" in wish ? {} : { validation: "" }));
byId("naming").addEventListener("submit", (event) => addLabels(event, byId("names")));
byId("adding").addEventListener("submit", (event) => addLabels(event, byId("new-label")));
enlarged.dialog.addEventListener("click", ({ target }) => target.closest(".picture") && enlarged.close());

/** Another tab, or another program, may have answered what is on show here. */
async function follow() {
  if (!isBusy && !isOver) await refresh();
  if (state?.revision > shownRevision && !question?.isTouched && !enlarged.isOpen) await step(next);
  setTimeout(follow, POLL_MILLISECONDS);
}

step(next).then(follow);
