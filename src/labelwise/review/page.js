// The lists, their filters and the keyboard.

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const alphabetically = new Intl.Collator(undefined, { numeric: true }).compare;

const CARDS_AT_ONCE = 48;
const DECISIONS = ["accepted", "rejected", "undecided"];
const data = JSON.parse(byId("data").textContent);
const decisions = new Decisions(data.storageKey);
const [grid, enlarged] = [byId("cards"), byId("enlarged")];

for (const { cards } of data.lists) {
  cards.forEach((card, i) => Object.assign(card, { rank: i + 1, image: data.images[card.row] }));
}
const fixCards = data.lists.flatMap(({ cards }) => cards).filter((card) => card.fix);

// Each filter's id, and the values under which it finds a card.
const FILTERS = {
  label: (card) => card.labels.map((label) => data.labels[label]),
  kind: (card) => [card.tag],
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
let shown = []; // Its cards that pass the filters. The grid holds the first of them
let current = 0;
let messageTimer;

function openList(key) {
  list = data.lists.find((each) => each.key === key) ?? data.lists.find((each) => each.cards.length);
  history.replaceState(null, "", `#${list.key}`);
  for (const tab of all("[role=tab]")) tab.setAttribute("aria-selected", tab.dataset.list === list.key);
  for (const part of all(".deciding")) part.hidden = !list.cards.some((card) => card.fix);
  byId("introduction").textContent = list.introduction;
  Object.keys(FILTERS).forEach(fillFilter);
  showCards();
  scrollTo(0, 0);
  // After a reload, work goes on where it stopped.
  const next = shown.findIndex((card) => card.fix && decisions.get(card.fix) === "undecided");
  if (next > 0) moveTo(next);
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
  shown = list.cards.filter(passes).sort(ORDERS[byId("sort").value]);
  byId("shown").value = `${shown.length} of ${list.cards.length}`;
  byId("empty").hidden = shown.length > 0;
  byId("empty").textContent = list.cards.length ? "No card passes these filters." : list.when_empty;
  grid.replaceChildren();
  drawUpTo(CARDS_AT_ONCE);
  select(0);
}

function drawUpTo(count) {
  grid.append(...shown.slice(grid.children.length, count).map((card) => drawCard(card, data.labels)));
  byId("more").hidden = grid.children.length === shown.length;
  showDecisions();
}

function drawMore() {
  drawUpTo(grid.children.length + CARDS_AT_ONCE);
}

function showDecisions() {
  [...grid.children].forEach((drawn, i) => showDecision(drawn, decisions.get(shown[i].fix)));
  if (enlarged.open) showDecision(enlarged.firstChild, decisions.get(shown[current].fix));
  const count = (decision) => fixCards.filter((card) => decisions.get(card.fix) === decision).length;
  const [accepted, rejected, left] = DECISIONS.map(count);
  Object.assign(byId("progress"), { max: fixCards.length || 1, value: accepted + rejected });
  byId("tally").value = `${accepted} accepted · ${rejected} rejected · ${left} left`;
  all(".download").forEach((button, i) => {
    const fixes = acceptedIn(data.downloads[i], decisions).length;
    button.classList.toggle("ready", fixes > 0);
    button.querySelector(".count").textContent = fixes ? `${fixes} ${fixes === 1 ? "fix" : "fixes"}` : "";
  });
  fillFilter("decision");
}

function select(index) {
  current = Math.max(0, Math.min(index, shown.length - 1));
  if (current >= grid.children.length) drawUpTo(current + CARDS_AT_ONCE);
  grid.querySelector(".current")?.classList.remove("current");
  grid.children[current]?.classList.add("current");
  if (enlarged.open) enlarge();
}

function moveTo(index) {
  select(index);
  grid.children[current]?.focus({ preventScroll: true });
  grid.children[current]?.scrollIntoView({ block: "nearest" });
}

function enlarge() {
  if (!shown.length) return;
  enlarged.replaceChildren(drawCard(shown[current], data.labels));
  if (!enlarged.open) enlarged.showModal();
  enlarged.firstChild.focus();
  showDecisions();
}

function decide(decision) {
  const fix = shown[current]?.fix;
  if (!fix) return;
  decisions.set(fix, decision);
  showDecisions();
  if (!decisions.isStored) say("This browser does not keep your decisions. Download before you leave.");
}

function decideAndMoveOn(decision) {
  if (!shown[current]?.fix) return;
  decide(decision);
  moveTo(current + 1);
}

function undo() {
  if (!list.cards.some((card) => card.fix)) return;
  const fix = decisions.undo();
  const index = shown.findIndex((card) => card.fix === fix);
  if (index >= 0) moveTo(index);
  else if (fix === undefined) decide("undecided");
  else say("Took back a decision on a card that the filters hide.");
  showDecisions();
}

async function save(download) {
  const href = URL.createObjectURL(await correctedTable(download, decisions));
  element("a", { href, download: download.name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  say(download.advice);
}

function say(text) {
  Object.assign(byId("message"), { textContent: text, hidden: false });
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => (byId("message").hidden = true), 8000);
}

const columns = () => getComputedStyle(grid).gridTemplateColumns.split(" ").length;

const KEYS = {
  j: () => moveTo(current + 1),
  k: () => moveTo(current - 1),
  arrowright: () => moveTo(current + 1),
  arrowleft: () => moveTo(current - 1),
  arrowdown: () => moveTo(current + columns()),
  arrowup: () => moveTo(current - columns()),
  a: () => decideAndMoveOn("accepted"),
  r: () => decideAndMoveOn("rejected"),
  u: undo,
  " ": () => (enlarged.open ? enlarged.close() : enlarge()),
  ...Object.fromEntries(data.lists.map(({ key }, i) => [i + 1, () => (enlarged.close(), openList(key))])),
};

addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isForControl = event.target.matches("select") || (key === " " && event.target.matches("button"));
  if (!Object.hasOwn(KEYS, key) || isForControl || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  // A key that is held down must not decide cards unseen.
  if (!(event.repeat && "ar ".includes(key))) KEYS[key]();
});

function onCardClick({ target }) {
  const [drawn, button] = [target.closest(".card"), target.closest(".actions button")];
  if (drawn?.parentElement === grid) select([...grid.children].indexOf(drawn));
  if (button) decide(button.getAttribute("aria-pressed") === "true" ? "undecided" : button.value);
  else if (target === enlarged || target.closest(".picture")) KEYS[" "]();
}

/** A control that was used with the pointer hands the keys back to the cards. */
let pointerWasLast = false;
addEventListener("pointerdown", () => (pointerWasLast = true));
addEventListener("keydown", () => (pointerWasLast = false));
addEventListener("click", ({ target }) => pointerWasLast && target.closest("button")?.blur());

for (const control of all("select")) {
  control.addEventListener("change", () => {
    showCards();
    if (pointerWasLast) control.blur();
  });
}
for (const tab of all("[role=tab]")) tab.addEventListener("click", () => openList(tab.dataset.list));
all(".download").forEach((button, i) => button.addEventListener("click", () => save(data.downloads[i])));
grid.addEventListener("click", onCardClick);
enlarged.addEventListener("click", onCardClick);
byId("more").addEventListener("click", drawMore);
const onNearingEnd = (entries) => entries.at(-1).isIntersecting && drawMore();
new IntersectionObserver(onNearingEnd, { rootMargin: "800px" }).observe(byId("more"));
addEventListener("storage", () => (decisions.refresh(), showDecisions()));
addEventListener("hashchange", () => openList(location.hash.slice(1)));

openList(location.hash.slice(1));
