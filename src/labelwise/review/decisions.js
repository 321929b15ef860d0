// What the user has decided, and the tables that follow from it.

const UNDOS_KEPT = 1000;
const KEY_OF_FILE = `labelwise-review-at-${location.pathname}`; // Holds the key of the page that was last here

/**
 * Chromium may give a local file that asks for its storage too soon an empty one, which keeps nothing.
 * Once the browser has answered any other question, it knows the page.
 */
const storageIsReady = () => Promise.allSettled([navigator.locks?.query()]);

/** Storage that is blocked or damaged holds nothing. */
function stored(key, storage = "localStorage") {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

/** Returns whether the browser took it. */
function store(key, value, storage = "localStorage") {
  try {
    window[storage].setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function storedPairs(key) {
  const value = stored(key);
  return Array.isArray(value) ? value.filter(Array.isArray) : [];
}

/** A fix's image, and each change as a label with whether it is added. `fix_name` in cards.py spells the argument. */
function partsOf(fix) {
  const [image, ...changes] = fix.split(/\n(?=[+-])/);
  return { image, changes: changes.map((change) => [change.slice(1), change[0] === "+"]) };
}

/** "accepted" or "rejected" for each fix, and the steps that led there, kept in the browser's storage. */
class Decisions {
  #key;
  #made = new Map();
  #history = []; // Each step's fix, and its decision before that step
  isStored = true;

  constructor(key) {
    this.#key = key;
    this.refresh();
    // This file may have held another run's page. A fix names its image and label, so it holds for this one too.
    const earlier = stored(KEY_OF_FILE) ?? key;
    if (earlier !== key) {
      this.#made = new Map([...this.#made, ...storedPairs(earlier)]);
      this.#history = storedPairs(`${earlier}-history`);
      this.#write();
    }
    if (this.isStored) store(KEY_OF_FILE, key);
  }

  get(fix) {
    return this.#made.get(fix) ?? "undecided";
  }

  get accepted() {
    return [...this.#made.keys()].filter((fix) => this.get(fix) === "accepted");
  }

  set(fix, decision) {
    this.refresh();
    if (this.get(fix) === decision) return;
    this.#history.push([fix, this.get(fix)]);
    this.#change(fix, decision);
  }

  /** Takes back the last decision on one of a set of fixes, and returns its fix. */
  undo(among) {
    this.refresh();
    const isAmong = ([fix]) => among.has(fix);
    const step = this.#history.findLastIndex(isAmong);
    // A decision may be older than the history.
    const [fix, before] = step >= 0 ? this.#history.splice(step, 1)[0] : [[...this.#made].findLast(isAmong)?.[0]];
    if (fix !== undefined) this.#change(fix, before ?? "undecided");
    return fix;
  }

  /** Reads the storage again, since another tab may have written to it. */
  refresh() {
    if (!this.isStored) return;
    this.#made = new Map(storedPairs(this.#key));
    this.#history = storedPairs(`${this.#key}-history`);
  }

  #change(fix, decision) {
    if (decision === "undecided") this.#made.delete(fix);
    else this.#made.set(fix, decision);
    this.#write();
  }

  #write() {
    this.isStored =
      store(this.#key, [...this.#made]) && store(`${this.#key}-history`, this.#history.slice(-UNDOS_KEPT));
  }
}

/** `packed` in download.py makes the argument. */
function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** The table's text with the accepted fixes made. download.py describes `packed` and `corrections`. */
async function correctedTable(download, decisions) {
  const records = await unpacked(download.packed);
  for (const { fixes, variants } of download.corrections) {
    const chosen = fixes.reduce((bits, fix, i) => bits | ((decisions.get(fix) === "accepted") << i), 0);
    Object.assign(records, variants[chosen]);
  }
  return new Blob([records.join("")], { type: "text/csv" });
}

function acceptedIn(download, decisions) {
  return download.corrections.flatMap(({ fixes }) => fixes).filter((fix) => decisions.get(fix) === "accepted");
}
