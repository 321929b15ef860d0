// One question: a cell for each image and label in it, and the marks that the user has yet to save.

const WORDS = { yes: "Yes", no: "No", unsure: "Can't tell" };
const MANY_LABELS = 12;
const UNSAVED = "labelwise-unsaved-1";

const button = (className, properties, ...children) =>
  element("button", { type: "button", className, ...properties }, ...children);
const cellKey = ({ image, label }) => JSON.stringify([image.name, label]);

class Question {
  current = 0;

  /** `given` are answers to begin with. `on` has `change`, `enlarge` and `unreadable`. */
  constructor(asked, given, on) {
    Object.assign(this, asked, { on, isGrid: asked.kind === "grid" });
    const unsaved = new Map(JSON.parse(sessionStorage.getItem(UNSAVED)));
    this.cells = this.images.flatMap((image) => this.labels.map((label) => ({ image, label, views: [] })));
    for (const cell of this.cells) {
      const earlier = given.find(({ image, label }) => image === cell.image.id && label === cell.label)?.value;
      const marked = earlier ?? unsaved.get(cellKey(cell));
      Object.assign(cell, { value: marked ?? (cell.image.likely ? "yes" : "no"), isMarked: Boolean(marked) });
    }
    this.drawn = this.isGrid ? element("div", { className: "tiles" }, ...this.cells.map(this.#tile, this)) : this.#whole();
    this.select(0);
    this.#keep();
  }

  get cell() {
    return this.cells[this.current];
  }

  get isTouched() {
    return this.cells.some((cell) => cell.isMarked);
  }

  get answers() {
    return this.cells.map(({ image, label, value }) => ({ image: image.id, label, value }));
  }

  get columns() {
    return getComputedStyle(this.cell.views[0].parentElement).gridTemplateColumns.split(" ").length;
  }

  select(index) {
    this.cell.views[0].classList.remove("current");
    this.current = Math.max(0, Math.min(index, this.cells.length - 1));
    this.cell.views[0].classList.add("current");
  }

  mark(cell, value) {
    Object.assign(cell, { value, isMarked: true });
    this.select(this.cells.indexOf(cell));
    this.#paint(cell);
    this.#keep();
    this.on.change();
  }

  toggle(cell, value = "yes") {
    this.mark(cell, cell.value === value ? "no" : value);
  }

  /** The current image, large. From a grid, it has its answers below it. */
  drawEnlarged() {
    const { cell } = this;
    const choice = (value) => button("choice", { value, onclick: () => this.mark(cell, value) }, WORDS[value]);
    const choices = this.isGrid && element("div", { className: "choices" }, ...Object.keys(WORDS).map(choice));
    const caption = element("p", {}, this.isGrid && element("strong", {}, `“${cell.label}”?`), cell.image.name);
    cell.views[1] = element("div", { className: "large" }, this.#picture(cell, true), element("footer", {}, caption, choices));
    this.#paint(cell);
    return cell.views[1];
  }

  #tile(cell) {
    const tick = this.#tick(cell, { ariaLabel: cell.image.name, title: cell.image.name }, this.#picture(cell));
    const onclick = () => (this.select(this.cells.indexOf(cell)), this.on.enlarge());
    const zoom = button("zoom", { ariaLabel: "Enlarge", title: "Enlarge", onclick });
    tick.append(element("span", { className: "box" }), element("span", { className: "word" }));
    return this.#view(cell, "tile", tick, this.#unsure(cell), zoom);
  }

  #whole() {
    const rows = this.cells.map((cell, place) => {
      const key = place < 9 && element("kbd", { ariaHidden: "true" }, String(place + 1));
      const name = element("span", { className: "name" }, cell.label);
      const tick = this.#tick(cell, { title: cell.label }, element("span", { className: "box" }), name, key);
      return this.#view(cell, "tag", tick, this.#unsure(cell));
    });
    const picture = button("shown", { ariaLabel: "Enlarge", onclick: this.on.enlarge }, this.#picture(this.cells[0], true));
    const isLong = rows.length > MANY_LABELS;
    const list = element("div", { className: "tags" }, ...rows);
    return element("div", { className: `whole ${isLong ? "long" : ""}` }, picture, element("div", {}, isLong && this.#finder(), list));
  }

  /** Enter ticks the best match, and leaves the field ready for the next. */
  #finder() {
    const finder = element("input", { id: "finder", type: "search", placeholder: "Find a label", ariaLabel: "Find a label" });
    const narrow = () => {
      const place = (cell) => cell.label.toLowerCase().indexOf(finder.value.trim().toLowerCase());
      for (const cell of this.cells) cell.views[0].hidden = place(cell) < 0;
      const found = this.cells.filter((cell) => place(cell) >= 0);
      const [best] = finder.value ? found.sort((x, y) => place(x) - place(y) || x.label.length - y.label.length) : [];
      if (best) this.select(this.cells.indexOf(best));
      return best;
    };
    finder.addEventListener("input", narrow);
    finder.addEventListener("keydown", ({ key }) => {
      if (key === "Escape" || (key === "Enter" && !finder.value)) return finder.blur();
      if (key !== "Enter" || !narrow()) return;
      this.toggle(this.cell);
      finder.value = "";
      narrow();
    });
    return finder;
  }

  #tick(cell, properties, ...children) {
    return button("tick repeats", { role: "checkbox", onclick: () => this.toggle(cell), ...properties }, ...children);
  }

  #unsure(cell) {
    const onclick = () => this.toggle(cell, "unsure");
    return button("unsure repeats", { value: "unsure", ariaLabel: WORDS.unsure, title: WORDS.unsure, onclick }, "?");
  }

  #view(cell, className, ...children) {
    cell.views[0] = element("div", { className }, ...children);
    cell.views[0].addEventListener("focusin", () => this.select(this.cells.indexOf(cell)));
    this.#paint(cell);
    return cell.views[0];
  }

  /** The heat map comes later, so that it never holds up the grid. */
  #picture(cell, isLarge = false) {
    const drawn = drawPicture({ source: pictureOf(cell.image, isLarge), name: cell.image.name });
    drawn.querySelector("img").addEventListener("error", () => {
      drawn.replaceWith(drawPicture({}));
      if (this.isGrid) this.mark(cell, "unsure");
      else this.on.unreadable();
    });
    if (this.isGrid && !this.validation) {
      cell.heat ??= get(`/images/${cell.image.id}/heat`, { label: cell.label }).catch(() => null);
      cell.heat.then((heat) => heat && drawn.firstChild.append(drawHeat(heat)));
    }
    return drawn;
  }

  #paint({ views, value }) {
    for (const view of views) {
      view.dataset.value = value;
      view.querySelector(".tick")?.setAttribute("aria-checked", { yes: true, no: false, unsure: "mixed" }[value]);
      view.querySelector(".word")?.replaceChildren(WORDS[value]);
      for (const each of view.querySelectorAll("button[value]")) each.ariaPressed = String(each.value === value);
    }
  }

  /** For a reload. */
  #keep() {
    const marked = this.cells.filter((cell) => cell.isMarked);
    sessionStorage.setItem(UNSAVED, JSON.stringify(marked.map((cell) => [cellKey(cell), cell.value])));
  }
}
