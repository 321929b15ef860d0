// Every picture, with its answers and the model's tags. The filters live in the address.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Card, Details } from "./cards.js";
import { Filters, SelectionBar } from "./filters.js";
import { stride, useKeys } from "./keys.js";
import { html, Large, useReply } from "./parts.js";
import { useScroller } from "./scroller.js";
import { get, post } from "./server.js";
import { app, go, refresh, toggleHeatMaps, update } from "./store.js";
import { counted, messageFor, number } from "./words.js";

const SETTLING_MILLISECONDS = 40; // Cards that fly past are not asked for.
const NEEDS_MODEL = ["tagged", "disagrees"];

export function Gallery() {
  const { view, image, ...filter } = app.place;
  const [round, setRound] = useState(0);
  const [found, refusal] = useReply("/api/gallery", filter, round);
  return html`
    <section id="gallery">
      <${Filters} />
      ${refusal && html`<p class="empty" role="alert">${refusal}</p>`}
      ${!refusal && html`<${Results} key=${JSON.stringify(filter)} ids=${found?.ids} onRefresh=${() => setRound(round + 1)} />`}
    </section>`;
}

/** The order stays while answers change, so that no card moves under the pointer. @param {{ids?: number[], onRefresh: () => void}} props */
function Results({ ids: found, onRefresh }) {
  const { state, place } = app;
  const ids = found ?? [];
  const scroller = useScroller(found?.length);
  const visible = ids.slice(scroller.first, scroller.last);
  const described = useDescribed(visible);
  const [, redraw] = useState({});
  const now = useRef({ current: -1, anchor: 0, selected: /** @type {Set<number>} */ (new Set()), label: "" }).current;
  const change = (/** @type {Partial<typeof now>} */ changes) => (Object.assign(now, changes), redraw({}));
  const outlook = [state.revision, state.unprepared, state.learning].join();
  const outlookThen = useRef(outlook);
  useLayoutEffect(() => void (outlookThen.current = outlook), [found]);

  const opened = () => (app.place.image ? ids.indexOf(Number(app.place.image)) : -1);
  const label = () => place.label ?? (state.labels.find(({ name }) => name === now.label)?.name || "");
  const open = (/** @type {number} */ index) => {
    const { first } = history.state ?? {};
    change({ current: index });
    go({ ...place, image: String(ids[index]) }, { replace: opened() >= 0 });
    history.replaceState({ ...history.state, first }, "");
  };
  const close = () => (history.state?.isOurs ? history.back() : go({ ...place, image: undefined }, { replace: true }));
  function move(/** @type {number} */ by) {
    const from = opened() >= 0 ? opened() : now.current;
    const index = from < 0 ? scroller.firstInView : Math.max(0, Math.min(from + by, ids.length - 1));
    scroller.reveal(index);
    if (opened() >= 0) open(index);
    else change({ current: index });
  }
  function select(/** @type {number} */ index, isRange = false) {
    const range = isRange ? ids.slice(Math.min(index, now.anchor), Math.max(index, now.anchor) + 1) : [ids[index]];
    if (isRange || !now.selected.delete(ids[index])) range.forEach((id) => now.selected.add(id));
    change({ anchor: index, current: index });
  }
  function answerSelected(/** @type {Value | null} */ value) {
    if (!label()) return say("Choose a label first.");
    answer([...now.selected], label(), value);
    change({ selected: new Set() });
  }
  const byKey = (/** @type {Value | null} */ value) => () => {
    const index = opened() >= 0 ? opened() : now.current;
    if (now.selected.size && opened() < 0) return answerSelected(value);
    if (!place.label || index < 0) return say(place.label ? "Move to a picture first, with the arrows." : "Choose a label first.");
    answer([ids[index]], place.label, value);
    move(1);
  };
  const withCurrent = (/** @type {(index: number) => void} */ act) => () => {
    if (opened() < 0 && now.current < 0) move(0);
    if (ids.length) act(opened() >= 0 ? opened() : now.current);
  };
  useKeys({
    move: (key) => ids.length && move(stride(key, opened() >= 0 ? 1 : scroller.columns)),
    yes: byKey("yes"),
    no: byKey("no"),
    unsure: byKey("unsure"),
    erase: byKey(null),
    select: withCurrent(select),
    selectAll: () => change({ selected: new Set(ids) }),
    deselect: opened() < 0 && (() => change({ selected: new Set() })),
    enlarge: withCurrent((index) => (opened() >= 0 ? close() : open(index))),
    similar: withCurrent((index) => go({ view: "gallery", label: place.label, like: String(ids[index]) })),
    search: () => document.getElementById("search")?.focus(),
    heat: Boolean(place.label) && toggleHeatMaps,
  });

  const isRanked = Boolean(place.words || place.like);
  const order = isRanked ? "the best match first" : place.label && "the likeliest first";
  return html`
    <p id="found" aria-busy=${!found}>
      <output>${found ? counted(ids.length, "picture") : "Searching…"}</output>${found && ids.length > 1 && order && `, ${order}`}
      ${found && isRanked && state.unprepared > 0 && `. ${number(state.unprepared)} are not prepared yet`}
      ${outlook !== outlookThen.current && (isRanked || place.label || place.state) && html`<button id="refresh" class="small" onClick=${onRefresh}>Refresh</button>`}
      <span class="key"><span class="chip" data-value="yes">your answer</span><span class="chip model">the model's tag</span></span>
    </p>
    <div id="cards" ref=${scroller.box} onScroll=${scroller.onScroll} tabindex="-1">
      ${found && !ids.length && html`<p class="empty">No picture matches.${state.learning && NEEDS_MODEL.includes(place.state ?? "") && " The model is still learning from your answers."}</p>`}
      <div style=${scroller.space}><div class=${now.selected.size ? "selecting" : ""} style=${scroller.window}>${visible.map((id, offset) => {
        const index = scroller.first + offset;
        return html`<${Card} key=${id} image=${described.get(id)} label=${place.label} isCurrent=${index === now.current}
          isSelected=${now.selected.has(id)} onSelect=${(/** @type {MouseEvent} */ event) => select(index, event.shiftKey)}
          onOpen=${(/** @type {MouseEvent} */ event) => (now.selected.size ? select(index, event.shiftKey) : open(index))} answer=${answer} />`;
      })}</div></div>
    </div>
    ${now.selected.size > 0 && html`<${SelectionBar} count=${now.selected.size} of=${ids.length} label=${label()} onAnswer=${answerSelected}
      onLabel=${(/** @type {string} */ name) => change({ label: name })} onSelect=${(/** @type {boolean} */ all) => change({ selected: new Set(all ? ids : []) })} />`}
    ${opened() >= 0 && html`
      <${Large} index=${opened()} count=${ids.length} onStep=${move} onClose=${close}>
        <${Details} key=${place.image} id=${Number(place.image)} answer=${answer} />
      <//>`}`;
}

let sending = Promise.resolve();

/** Answers are sent in turn, so that quick keys lose none. @param {number[]} images @param {string} label @param {Value | null} value */
function answer(images, label, value) {
  sending = sending.then(() => post("/api/answers/selection", { images, label, value })).then(
    () => (update({ failure: "" }), images.length > 1 && say(messageFor(images.length, label, value)), refresh()),
    (error) => update({ failure: `${error.message} That answer is not saved.` }),
  );
}

/** What is known of these pictures, kept up with the answers and the model. @param {number[]} ids */
function useDescribed(ids) {
  const { state, place } = app;
  const [described, setDescribed] = useState(/** @type {Map<number, Described>} */ (new Map()));
  useLayoutEffect(() => {
    let isWanted = true;
    const take = (/** @type {{images: Described[]}} */ { images }) => isWanted && setDescribed(new Map(images.map((it) => [it.id, it])));
    const ask = () => ids.length && get("/api/images", { ids, label: place.label }).then(take, () => {});
    const timer = setTimeout(ask, ids.some((id) => described.has(id)) || !described.size ? 0 : SETTLING_MILLISECONDS);
    return () => (clearTimeout(timer), (isWanted = false));
  }, [ids.join(), state.revision, state.unprepared, state.learning, state.refitting]);
  return described;
}
