// What the user has decided, and the tables that follow from it.

/** "accepted" or "rejected" for each fix, kept in the browser's storage. */
class Decisions {
  #key;
  #made = new Map();
  #history = [];
  isStored = true;

  constructor(key) {
    this.#key = key;
    this.refresh();
  }

  get(fix) {
    return this.#made.get(fix) ?? "undecided";
  }

  set(fix, decision) {
    this.#history.push([fix, this.get(fix)]);
    this.#store(fix, decision);
  }

  /** Takes back the last decision, and returns its fix. */
  undo() {
    const [fix, before] = this.#history.pop() ?? [];
    if (fix !== undefined) this.#store(fix, before);
    return fix;
  }

  /** Reads the storage again, since another tab may have written to it. */
  refresh() {
    if (!this.isStored) return;
    try {
      this.#made = new Map(JSON.parse(localStorage.getItem(this.#key)));
    } catch {
      // Storage that is blocked or damaged holds no decisions; `#store` finds out which it is.
    }
  }

  #store(fix, decision) {
    this.refresh();
    if (decision === "undecided") this.#made.delete(fix);
    else this.#made.set(fix, decision);
    try {
      localStorage.setItem(this.#key, JSON.stringify([...this.#made]));
    } catch {
      this.isStored = false;
    }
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
