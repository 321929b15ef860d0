// The lists, their filters, and what the keys and the pointer do.

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const alphabetically = new Intl.Collator(undefined, { numeric: true }).compare;

const DECISIONS = ["accepted", "rejected", "undecided"];
const data = JSON.parse(byId("data").textContent);
const decisions = new Decisions(data.storageKey);

for (const { cards } of data.lists) {
  cards.forEach((card, i) => Object.assign(card, { rank: i + 1, image: data.images[card.row] }));
}
const everyCard = data.lists.flatMap(({ cards }) => cards);
const fixes = new Set(everyCard.filter((card) => card.fix).map((card) => card.fix));
const hasHeat = everyCard.some((card) => card.heat);

// Each filter's id, and the values under which it finds a card.
const FILTERS = {
  label: (card) => card.labels.map((label) => data.labels[label]),
  kind: (card) => [card.tag || "No reason given"],
  split: (card) => [card.image.split],
  decision: (card) => (card.fix ? [decisions.get(card.fix)] : []),
};
const ORDERS = {
  rank: () => 0,
  label: (x, y) => alphabetically(data.labels[x.bars[0].label], data.labels[y.bars[0].label]),
  name: (x, y) => alphabetically(x.image.name, y.image.name),
  familiarity: (x, y) => x.image.familiarity - y.image.familiarity,
};

let list; // The open one

const isOpen = (card) => Boolean(card.fix) && decisions.get(card.fix) === "undecided";
const bounds = () => [byId("tabs").getBoundingClientRect().bottom, bar.getBoundingClientRect().top];
const grid = new Grid(byId("cards"), byId("more"), { draw, isOpen, bounds });
const enlarged = new Enlarged(step, hasHeat && heatButton());

function draw(card) {
  const drawn = drawCard(card, data);
  showDecision(drawn, decisions.get(card.fix));
  return drawn;
}

function openList(key) {
  enlarged.close();
  list = data.lists.find((each) => each.key === key) ?? data.lists.find(({ cards }) => cards.length) ?? data.lists[0];
  history.replaceState(null, "", `#${list.key}`);
  for (const tab of all("[role=tab]")) tab.setAttribute("aria-selected", tab.dataset.list === list.key);
  for (const part of all(".keys .deciding")) part.hidden = !list.cards.some((card) => card.fix);
  byId("introduction").textContent = list.introduction;
  Object.keys(FILTERS).forEach(fillFilter);
  showCards();
  scrollTo(0, 0);
  // After a reload, work goes on where it stopped.
  const next = grid.cards.findIndex(isOpen);
  if (next > 0) grid.select(next);
  if (next > 0 && byId("dropped").hidden) grid.reveal();
}

function fillFilter(id) {
  const counts = new Map(id === "decision" ? DECISIONS.map((name) => [name, 0]) : []);
  const values = list.cards.flatMap(FILTERS[id]);
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const [select, chosen] = [byId(id), byId(id).value];
  const options = [...counts.keys()]
    .sort(alphabetically)
    .map((value) => new Option(`${value} (${counts.get(value)})`, value));
  select.replaceChildren(new Option("All", ""), ...options);
  select.parentElement.hidden = !values.length || (counts.size < 2 && id !== "label");
  select.value = counts.has(chosen) && !select.parentElement.hidden ? chosen : "";
}

function showCards() {
  const active = Object.keys(FILTERS).filter((id) => byId(id).value);
  const passes = (card) => active.every((id) => FILTERS[id](card).includes(byId(id).value));
  grid.show(list.cards.filter(passes).sort(ORDERS[byId("sort").value]));
  byId("shown").value = `${grid.cards.length} of ${list.cards.length}`;
  byId("empty").hidden = grid.cards.length > 0;
  byId("empty").textContent = list.cards.length ? "No card passes these filters." : list.when_empty;
  showDecisions();
}

function showDecisions() {
  [...grid.box.children].forEach((drawn, i) => showDecision(drawn, decisions.get(grid.cards[i].fix)));
  if (enlarged.isOpen) showDecision(enlarged.shown, decisions.get(grid.card.fix));
  const count = (decision) => [...fixes].filter((fix) => decisions.get(fix) === decision).length;
  const [accepted, rejected, left] = DECISIONS.map(count);
  Object.assign(byId("progress"), { max: fixes.size || 1, value: accepted + rejected });
  byId("tally").value = `${accepted} accepted · ${rejected} rejected · ${left} left`;
  all(".download").forEach((button, i) => {
    const made = acceptedIn(data.downloads[i], decisions).length;
    button.classList.toggle("ready", made > 0);
    button.querySelector(".count").textContent = made ? `${made} ${made === 1 ? "fix" : "fixes"}` : "";
  });
  fillFilter("decision");
}

/** Whether the current card can be seen. If the user has scrolled away from it, one in view takes its place. */
const isAtCard = () => enlarged.isOpen || grid.follow();

function moveTo(index, isChosen = false) {
  grid.select(index, isChosen);
  grid.reveal();
  if (enlarged.isOpen) enlarge();
}

function step(by) {
  const to = Math.max(0, Math.min(grid.current + (isAtCard() ? by : 0), grid.cards.length - 1));
  moveTo(to, to !== grid.current || grid.isChosen);
}

function enlarge() {
  if (grid.card) enlarged.show(draw(grid.card), grid.current, grid.cards.length);
}

function decide(decision) {
  decisions.set(grid.card.fix, decision);
  grid.isChosen = false;
  showDecisions();
  if (!decisions.isStored) say("This browser does not keep your decisions. Download before you leave.");
}

/** A key decides only a card that can be seen, and changes a decision only on a card that the user went to. */
function decideByKey(decision) {
  if (!grid.card?.fix) return;
  if (!isAtCard()) {
    grid.reveal();
  } else if (isOpen(grid.card) || grid.isChosen) {
    decide(decision);
    if (grid.nextOpen > grid.current) moveTo(grid.nextOpen);
  } else if (grid.nextOpen >= 0) {
    moveTo(grid.nextOpen);
  } else {
    say("Every card here is decided.");
  }
}

function undo() {
  if (!list.cards.some((card) => card.fix)) return;
  const fix = decisions.undo(fixes);
  if (fix === undefined) return say("There is nothing to undo.");
  if (!grid.cards.some((card) => card.fix === fix)) {
    enlarged.close();
    for (const id of Object.keys(FILTERS)) byId(id).value = "";
    showCards();
  }
  moveTo(grid.cards.findIndex((card) => card.fix === fix));
  showDecisions();
}

const placeOf = (inCard) => [...grid.box.children].indexOf(inCard.closest(".card"));

/** Nothing moves under the pointer, so that a second click cannot decide another card. */
function onCardClick({ target }) {
  if (!target.closest(".card")) return;
  if (!enlarged.isOpen) grid.select(placeOf(target), true);
  if (target.matches("button")) {
    decide(target.value);
    if (!enlarged.isOpen && !isOpen(grid.card) && grid.nextOpen > grid.current) grid.select(grid.nextOpen);
  } else if (enlarged.isOpen) {
    if (target.closest(".card > .picture")) enlarged.close();
  } else if (target.closest(".picture")) {
    enlarge();
  }
}

const STEPS = { arrowleft: -1, arrowright: 1, k: -1, j: 1, arrowup: -1, arrowdown: 1 };
const BINDINGS = [
  {
    keys: { arrowleft: "←", arrowright: "→", k: "k", j: "j", arrowup: null, arrowdown: null },
    does: "move",
    act: (key) => step(STEPS[key] * (/up|down/.test(key) && !enlarged.isOpen ? grid.columns : 1)),
  },
  { keys: { a: "a" }, does: "accept", act: () => decideByKey("accepted"), once: true, className: "deciding" },
  { keys: { r: "r" }, does: "reject", act: () => decideByKey("rejected"), once: true, className: "deciding" },
  { keys: { u: "u" }, does: "undo", act: undo, once: true, className: "deciding" },
  {
    keys: { " ": "space" },
    does: "enlarge",
    act: () => (enlarged.isOpen ? enlarged.close() : (grid.follow(), enlarge())),
    once: true,
  },
  ...(hasHeat ? [{ keys: { h: "h" }, does: "heat", act: toggleHeat, once: true }] : []),
  { keys: { 1: "1", 2: "2", 3: "3" }, does: "lists", act: (key) => openList(data.lists[key - 1].key) },
];
const bar = installLegend(BINDINGS, byId("legend").content, byId("controls").content, hasHeat && heatButton());

for (const control of all("select")) control.addEventListener("change", showCards);
for (const tab of all("[role=tab]")) tab.addEventListener("click", () => openList(tab.dataset.list));
all(".download").forEach((button, i) =>
  button.addEventListener("click", async () => {
    saveFile(data.downloads[i].name, await correctedTable(data.downloads[i], decisions));
    say(data.downloads[i].advice);
  }),
);
byId("undo").addEventListener("click", undo);
byId("top").addEventListener("click", () => scrollTo(0, 0));
grid.box.addEventListener("click", onCardClick);
grid.box.addEventListener("focusin", ({ target }) => target.matches("button") && grid.select(placeOf(target)));
enlarged.dialog.addEventListener("click", onCardClick);
for (const change of ["scroll", "resize"]) addEventListener(change, isAtCard);
addEventListener("storage", () => (decisions.refresh(), showDecisions()));
addEventListener("hashchange", () => openList(location.hash.slice(1)));

history.scrollRestoration = "manual";
showDropped(byId("dropped"), decisions, fixes);
openList(location.hash.slice(1));
