// What the user has decided, and the tables that follow from it.

const UNDOS_KEPT = 1000;

/** Storage that is blocked or damaged holds nothing. */
function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

/** Returns whether the browser took it. */
function store(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function storedPairs(key) {
  const value = stored(key);
  return Array.isArray(value) ? value.filter(Array.isArray) : [];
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
    const keyOfFile = `labelwise-review-at-${location.pathname}`;
    const earlier = stored(keyOfFile) ?? key;
    if (earlier !== key) {
      this.#made = new Map([...this.#made, ...storedPairs(earlier)]);
      this.#history = storedPairs(`${earlier}-history`);
      this.#write();
    }
    if (this.isStored) store(keyOfFile, key);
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

/** The table's text with the accepted fixes made. download.py describes `packed` and `corrections`. */
async function correctedTable(download, decisions) {
  const bytes = Uint8Array.from(atob(download.packed), (character) => character.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const records = await new Response(unpacked).json();
  for (const { fixes, variants } of download.corrections) {
    const chosen = fixes.reduce((bits, fix, i) => bits | ((decisions.get(fix) === "accepted") << i), 0);
    Object.assign(records, variants[chosen]);
  }
  return new Blob([records.join("")], { type: "text/csv" });
}

function acceptedIn(download, decisions) {
  return download.corrections.flatMap(({ fixes }) => fixes).filter((fix) => decisions.get(fix) === "accepted");
}
