// The cards on show, drawn as they are reached, and the one that the keys act on.

const CARDS_AT_ONCE = 24;
// Under a half, so that wherever the window lies over the grid, one of two rows is in view.
const IN_VIEW = 0.45;

class Grid {
  cards = [];
  current = 0;
  /** Whether the user went to the current card, and was not just left on it. */
  isChosen = false;

  /** `isOpen` says whether a card awaits a decision. `bounds` gives the top and bottom of what can be seen. */
  constructor(box, more, { draw, isOpen, bounds }) {
    Object.assign(this, { box, more, draw, isOpen, bounds });
    const drawMore = () => this.#drawUpTo(box.children.length + CARDS_AT_ONCE);
    more.addEventListener("click", drawMore);
    const onNearingEnd = (entries) => entries.at(-1).isIntersecting && drawMore();
    new IntersectionObserver(onNearingEnd, { rootMargin: "800px" }).observe(more);
  }

  get card() {
    return this.cards[this.current];
  }

  get columns() {
    return getComputedStyle(this.box).gridTemplateColumns.split(" ").length;
  }

  /** The next open card's place, going round from the end to the start; −1 if there is none. */
  get nextOpen() {
    const later = this.cards.findIndex((card, i) => i > this.current && this.isOpen(card));
    return later >= 0 ? later : this.cards.findIndex(this.isOpen);
  }

  show(cards) {
    this.cards = cards;
    this.box.replaceChildren();
    this.#drawUpTo(CARDS_AT_ONCE);
    this.select(0);
  }

  select(index, isChosen = false) {
    this.current = Math.max(0, Math.min(index, this.cards.length - 1));
    this.isChosen = isChosen;
    if (this.current >= this.box.children.length) this.#drawUpTo(this.current + CARDS_AT_ONCE);
    this.box.querySelector(".current")?.classList.remove("current");
    this.box.children[this.current]?.classList.add("current");
  }

  /**
   * Scrolls as little as will show the current card, and its top first if it is too tall. In a single column it
   * goes to the top, or the buttons of the card before it would stand over its picture.
   */
  reveal() {
    const drawn = this.box.children[this.current];
    if (!drawn) return;
    drawn.focus({ preventScroll: true });
    const scroll = () => {
      const [[top, bottom], box, gap] = [this.bounds(), drawn.getBoundingClientRect(), 8];
      const least = this.columns > 1 ? Math.max(0, box.bottom - bottom + gap) : Infinity;
      scrollBy(0, Math.min(box.top - top - gap, least));
    };
    scroll();
    scroll(); // The bounds move, until the tabs have reached the top of the window.
  }

  /** How far the current card lies below the window's top. */
  get offset() {
    return this.box.children[this.current]?.getBoundingClientRect().top ?? 0;
  }

  set offset(wanted) {
    scrollBy(0, this.offset - wanted);
  }

  /** Makes a card in view the current one, an open one if it can. Returns whether any is in view. */
  follow() {
    const [top, bottom] = this.bounds();
    const share = (drawn) => {
      const box = drawn.getBoundingClientRect();
      return (Math.min(box.bottom, bottom) - Math.max(box.top, top)) / Math.min(box.height, bottom - top);
    };
    if (!this.card) return false;
    if (share(this.box.children[this.current]) >= IN_VIEW) return true;
    const seen = [...this.box.children]
      .map((drawn, index) => ({ index, share: share(drawn), isOpen: this.isOpen(this.cards[index]) }))
      .filter(({ share }) => share >= IN_VIEW)
      .sort((x, y) => y.isOpen - x.isOpen || y.share - x.share);
    if (seen.length) this.select(seen[0].index);
    return seen.length > 0;
  }

  #drawUpTo(count) {
    this.box.append(...this.cards.slice(this.box.children.length, count).map(this.draw));
    this.more.hidden = this.box.children.length === this.cards.length;
  }
}
