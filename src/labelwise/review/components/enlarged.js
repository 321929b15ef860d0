// One item of a sequence, shown large, with the ways to its neighbours and out.

class Enlarged {
  #previous;
  #next;
  #place = element("output", { className: "place" });
  #content = element("div");

  /** `step` is called with −1 or 1, and should `show` that item. Any `controls` join the bar. */
  constructor(step, ...controls) {
    const button = (name, text, by) =>
      element("button", { type: "button", className: "repeats", ariaLabel: name, onclick: () => step(by) }, text);
    [this.#previous, this.#next] = [button("Previous", "←", -1), button("Next", "→", 1)];
    this.dialog = newDialog("enlarged", "Enlarged view", this.#previous, this.#place, this.#next, ...controls);
    this.dialog.append(this.#content);
  }

  get isOpen() {
    return this.dialog.open;
  }

  get shown() {
    return this.isOpen ? this.#content.firstChild : null;
  }

  show(drawn, index, count) {
    const wasOpen = this.isOpen;
    this.#content.replaceChildren(drawn);
    this.#place.value = `${index + 1} of ${count}`;
    this.#previous.disabled = index === 0;
    this.#next.disabled = index === count - 1;
    if (!wasOpen) this.dialog.showModal();
    // A button of the bar keeps the focus, so that it can be pressed again.
    if (!wasOpen || !this.dialog.querySelector("header :focus:enabled")) this.dialog.focus();
    this.dialog.scrollTop = 0;
  }

  close() {
    this.dialog.close();
  }
}
