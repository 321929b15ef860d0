// Small pieces that several views use. The picture and the enlarged view are the review page's own.

import htm from "htm";
import { h, render } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, pictureOf } from "./server.js";
import { addressOf, app, go, messageOf } from "./store.js";
import { VALUES, WORDS } from "./words.js";

/** Whatever is put into a template stays text. */
export const html = htm.bind(h);

/** @param {{to: Place, children?: unknown}} props */
export function Link({ to, children, ...attributes }) {
  const onClick = (/** @type {MouseEvent} */ event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (event.detail) /** @type {HTMLElement} */ (event.currentTarget).blur();
    go(to);
  };
  return html`<a href=${addressOf(to)} onClick=${onClick} ...${attributes}>${children}</a>`;
}

/** @param {{image: Named, isLarge?: boolean, heatOf?: string, onLoad?: (isShown: boolean) => void}} props */
export function Picture({ image: { id, name }, isLarge = false, heatOf, onLoad }) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const told = useRef(onLoad);
  told.current = onLoad;
  useLayoutEffect(() => {
    const drawn = drawPicture({ source: pictureOf(id, isLarge), name });
    drawn.querySelector("img")?.addEventListener("load", () => told.current?.(true));
    drawn.querySelector("img")?.addEventListener("error", () => {
      drawn.replaceWith(drawPicture({ missing: "This picture cannot be shown" }));
      told.current?.(false);
    });
    box.current?.replaceChildren(drawn);
  }, [id, isLarge]);

  const [heat] = useReply(app.hasHeat && heatOf ? `/images/${id}/heat` : "", { label: heatOf });
  useLayoutEffect(() => {
    const canvas = heat && box.current?.querySelector(".frame")?.appendChild(drawHeat(heat));
    return () => canvas?.remove();
  }, [heat]);
  return html`<span class="shot" ref=${box}></span>`;
}

/**
 * The reply to a GET, or its refusal. An earlier reply stays while `version` alone has changed.
 * @param {string} path  Blank for no request
 * @returns {[any, string]}
 */
export function useReply(path, query = {}, /** @type {unknown} */ version = 0) {
  const key = JSON.stringify([path, query]);
  const [got, setGot] = useState({ key: "", reply: null, refusal: "" });
  useLayoutEffect(() => {
    let isWanted = true;
    const take = (/** @type {object} */ part) => isWanted && setGot({ key, reply: null, refusal: "", ...part });
    if (path) get(path, query).then((reply) => take({ reply }), (error) => take({ refusal: messageOf(error) }));
    return () => (isWanted = false);
  }, [key, version]);
  return got.key === key ? [got.reply, got.refusal] : [null, ""];
}

/**
 * Yes, no and can't tell. Pressing the one that holds gives `null`.
 * @param {{value?: Value, onChoose: (value: Value | null) => void, isShort?: boolean, about?: string}} props
 */
export function Choices({ value, onChoose, isShort, about }) {
  const short = { yes: "✓", no: "✕", unsure: "?" };
  return html`<span class="choices" role="group" aria-label=${about}>${VALUES.map((each) => html`
    <button type="button" value=${each} aria-pressed=${each === value} aria-label=${WORDS[each]} title=${WORDS[each]}
      onClick=${() => onChoose(each === value ? null : each)}>${(isShort ? short : WORDS)[each]}</button>`)}</span>`;
}

/** @param {{title: string, onClose: () => void, children?: unknown}} props */
export function Dialog({ title, onClose, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return html`
    <dialog ref=${dialog} class="form" aria-label=${title} onClose=${onClose}
      onClick=${(/** @type {Event} */ event) => event.target === dialog.current && onClose()}>
      <header><h2>${title}</h2><button type="button" class="close" onClick=${onClose}>Close</button></header>
      ${children}
    </dialog>`;
}

/** @typedef {{index: number, count: number, onStep: (by: number) => void, onClose: () => void, children?: any}} Shown */
let shown = /** @type {Shown | null} */ (null);
const enlarged = new Enlarged((by) => shown?.onStep(by));
const content = Object.assign(document.createElement("div"), { className: "large" });
enlarged.dialog.addEventListener("close", () => enlarged.isOpen || shown?.onClose());

/** Shows its children large, for as long as it is drawn. @param {Shown} props */
export function Large(props) {
  shown = props;
  useLayoutEffect(() => render(props.children, content));
  useLayoutEffect(() => enlarged.show(content, props.index, props.count), [props.index, props.count]);
  useLayoutEffect(() => () => ((shown = null), enlarged.close(), render(null, content)), []);
  return null;
}

/** An element's width and height, kept up to date. @param {{current: HTMLElement | null}} box */
export function useSize(box) {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setSize({ width: contentRect.width, height: contentRect.height }));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return size;
}

/** A form's fields by name, in place of sending it. @param {(fields: Record<string, string>, form: HTMLFormElement) => unknown} take */
export const submitted = (take) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.currentTarget);
  take(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form))), form);
};

export const valueOf = (/** @type {Event} */ event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;

/** Hands the keys back to the page. */
export const blur = () => /** @type {HTMLElement | null} */ (document.activeElement)?.blur();
