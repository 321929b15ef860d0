// The lists, their filters, and what the keys and the pointer do.

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const alphabetically = new Intl.Collator(undefined, { numeric: true }).compare;

const DECISIONS = ["accepted", "rejected", "undecided"];
const data = JSON.parse(byId("data").textContent);
await storageIsReady();
await migrateDecisions(data.storageKey);
const decisions = new Decisions(data.storageKey);

for (const { cards } of data.lists) {
  cards.forEach((card, i) => {
    for (const each of [card, ...card.variants]) Object.assign(each, { rank: i + 1, image: data.images[card.row] });
  });
}
const everyCard = data.lists.flatMap(({ cards }) => cards);
const fixes = new Set(everyCard.filter((card) => card.fix).map((card) => card.fix));
const hasHeat = everyCard.some((card) => card.heat);

// Each filter's id, and the value under which it finds a card.
const FILTERS = {
  label: (card) => labelOf(card, data.labels),
  kind: (card) => card.tag,
  split: (card) => card.image.split,
  decision: (card) => card.fix && decisions.get(card.fix),
};
const ORDERS = {
  rank: () => 0,
  label: (x, y) => alphabetically(FILTERS.label(x), FILTERS.label(y)),
  name: (x, y) => alphabetically(x.image.name, y.image.name),
  familiarity: (x, y) => x.image.familiarity - y.image.familiarity,
};

let list; // The open one
let neighbourPlace; // Of the enlarged one, among the current card's

const isOpen = (card) => Boolean(card.fix) && decisions.get(card.fix) === "undecided";
const idOf = (card) => card.fix ?? card.image.name;
const bounds = () => [byId("tabs").getBoundingClientRect().bottom, bar.getBoundingClientRect().top];
const grid = new Grid(byId("cards"), byId("more"), { draw, isOpen, bounds });
const enlarged = new Enlarged(step, hasHeat && heatButton());
const pair = new Enlarged((by) => enlargeNeighbour(neighbourPlace + by));

function draw(card) {
  const drawn = drawCard(card, data);
  showDecision(drawn, decisions.get(card.fix));
  return drawn;
}

/** Shows a list under the filters and the order that `choices` names. */
function openView(key, choices, place) {
  list = data.lists.find((each) => each.key === key) ?? data.lists.find(({ cards }) => cards.length) ?? data.lists[0];
  for (const tab of all("[role=tab]")) tab.setAttribute("aria-selected", tab.dataset.list === list.key);
  for (const part of all(".keys .deciding")) part.hidden = !list.cards.some((card) => card.fix);
  byId("introduction").textContent = list.introduction;
  for (const id of Object.keys(FILTERS)) fillFilter(id, choices[id] ?? "");
  byId("sort").value = Object.hasOwn(ORDERS, choices.sort) ? choices.sort : "rank";
  showCards();
  scrollTo(0, 0);
  // Work goes on where it stopped: at the same card if it is still here, and otherwise at the next open one.
  const [same, next] = [grid.cards.findIndex((card) => idOf(card) === place?.card), grid.cards.findIndex(isOpen)];
  grid.select(same >= 0 ? same : next);
  if (same >= 0) grid.offset = place.offset;
  else if (next > 0) grid.reveal();
}

/** The filters and the order, where they are not the usual ones. */
function choices() {
  const made = all("select").filter(({ selectedIndex }) => selectedIndex > 0);
  return Object.fromEntries(made.map(({ id, value }) => [id, value]));
}

function openList(key) {
  enlarged.close();
  address.change(() => openView(key, choices()));
}

/** Under a label's filter, each card is about that label: its words, its heat map and its neighbours. */
function cardsOf(label) {
  const about = (card) => [card, ...card.variants].filter((each) => FILTERS.label(each) === label);
  return label ? list.cards.flatMap(about) : list.cards;
}

function fillFilter(id, chosen = byId(id).value) {
  const counts = new Map(id === "decision" ? DECISIONS.map((name) => [name, 0]) : []);
  const cards = id === "label" ? list.cards.flatMap((card) => [card, ...card.variants]) : cardsOf(byId("label").value);
  const values = cards.map(FILTERS[id]).filter(Boolean);
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const select = byId(id);
  const options = [...counts.keys()]
    .sort(alphabetically)
    .map((value) => new Option(`${value} (${counts.get(value)})`, value));
  select.replaceChildren(new Option("All", ""), ...options);
  select.value = values.length && counts.has(chosen) ? chosen : "";
  select.parentElement.hidden = !values.length || (counts.size < 2 && id !== "label" && !select.value);
}

function showCards() {
  for (const id of Object.keys(FILTERS)) fillFilter(id);
  const active = Object.keys(FILTERS).filter((id) => byId(id).value);
  const passes = (card) => active.every((id) => FILTERS[id](card) === byId(id).value);
  grid.show(cardsOf(byId("label").value).filter(passes).sort(ORDERS[byId("sort").value]));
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
const isAtCard = () => enlarged.isOpen || pair.isOpen || grid.follow();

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

const neighboursOf = ({ neighbours }) => [...neighbours.having, ...neighbours.lacking];

function enlargeNeighbour(place) {
  const rows = neighboursOf(grid.card);
  neighbourPlace = Math.max(0, Math.min(place, rows.length - 1));
  pair.show(drawPair(grid.card, rows[neighbourPlace], data), neighbourPlace, rows.length);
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
    address.change(showCards);
  }
  moveTo(grid.cards.findIndex((card) => card.fix === fix));
  showDecisions();
}

const placeOf = (inCard) => [...grid.box.children].indexOf(inCard.closest(".card"));

/** Nothing moves under the pointer, so that a second click cannot decide another card. */
function onCardClick({ target }) {
  if (!target.closest(".card")) return;
  if (!enlarged.isOpen) grid.select(placeOf(target), true);
  if (target.closest(".neighbour")) {
    enlargeNeighbour(neighboursOf(grid.card).indexOf(Number(target.closest(".neighbour").value)));
  } else if (target.matches("button")) {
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

/** An enlarged neighbour hides the card, so no key acts on that. */
function overPair(key) {
  if (key === " ") pair.close();
  else if (Object.hasOwn(STEPS, key)) enlargeNeighbour(neighbourPlace + STEPS[key]);
}

const bindings = BINDINGS.map((each) => ({ ...each, act: (key) => (pair.isOpen ? overPair : each.act)(key) }));
const bar = installLegend(bindings, byId("legend").content, byId("controls").content, hasHeat && heatButton());
const address = new Address({
  open: openView,
  view: () => [list.key, choices()],
  place: () => grid.card && { card: idOf(grid.card), offset: grid.offset },
});

for (const control of all("select")) control.addEventListener("change", () => address.change(showCards));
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
pair.dialog.addEventListener("click", ({ target }) => target.closest(".picture") && pair.close());
for (const change of ["scroll", "resize"]) addEventListener(change, isAtCard);
addEventListener("storage", () => (decisions.refresh(), showDecisions()));

address.start();
showDropped(byId("dropped"), decisions, fixes, data);
byId("list").removeAttribute("aria-busy");
