// The browser's history. The address names the list and its filters, and each open dialog is one more step.

/** So a reload shows the same cards at the same place, and Back closes a dialog or returns to the last list. */
class Address {
  #shown; // The fragment of the view on the page
  #isStepping = false; // Whether the history is on its way back, at the page's own request
  #dialogs = []; // The open ones, the topmost last

  /**
   * `view` gives the open list's key and its choices, and `place` where the user is in it.
   * `open` takes those three, and the last only where the user comes back.
   */
  constructor({ open, view, place }) {
    Object.assign(this, { open, view, place });
  }

  start() {
    history.scrollRestoration = "manual";
    this.#follow();
    const watcher = new MutationObserver(() => this.#record());
    for (const dialog of document.querySelectorAll("dialog")) watcher.observe(dialog, { attributeFilter: ["open"] });
    addEventListener("popstate", () => this.#onStep());
    for (const leaving of ["pagehide", "visibilitychange"]) addEventListener(leaving, () => this.#keepPlace());
    this.#record();
  }

  /** `toView` changes the page's view, which becomes a step of the history. */
  change(toView) {
    this.#keepPlace();
    toView();
    this.#shown = this.#fragment;
    this.#record();
  }

  get #fragment() {
    const [key, choices] = this.view();
    return `#${key}?${new URLSearchParams(choices)}`.replace(/\?$/, "");
  }

  get #placeKey() {
    return `labelwise-review-place-${location.pathname}${this.#shown}`;
  }

  /** How many dialogs were open at the present step. */
  get #depth() {
    return history.state?.dialogs ?? 0;
  }

  #keepPlace() {
    store(this.#placeKey, this.place() ?? null, "sessionStorage");
  }

  /** Brings the page into line with the address. */
  #follow() {
    this.#shown = location.hash;
    const [key, query] = this.#shown.slice(1).split("?");
    const place = history.state && stored(this.#placeKey, "sessionStorage");
    this.open(key, Object.fromEntries(new URLSearchParams(query)), place);
    this.#shown = this.#fragment;
    history.replaceState({ dialogs: this.#depth }, "", this.#shown);
  }

  /** Brings the history into line with the page. Going back takes time, and this is called again after it. */
  #record() {
    this.#dialogs = [...new Set([...this.#dialogs, ...document.querySelectorAll("dialog")])].filter(({ open }) => open);
    if (this.#isStepping) return;
    const isSameView = location.hash === this.#shown;
    const stale = this.#depth - (isSameView ? this.#dialogs.length : 0);
    if (stale > 0) {
      this.#isStepping = true;
      return history.go(-stale);
    }
    if (!isSameView) history.pushState({ dialogs: 0 }, "", this.#shown);
    for (let dialogs = this.#depth + 1; dialogs <= this.#dialogs.length; dialogs++) {
      history.pushState({ dialogs }, "", this.#shown);
    }
  }

  #onStep() {
    if (!this.#isStepping) {
      for (const dialog of this.#dialogs.slice(this.#depth)) dialog.close();
      if (location.hash !== this.#shown) {
        this.#keepPlace();
        this.#follow();
      }
    }
    this.#isStepping = false;
    this.#record();
  }
}
