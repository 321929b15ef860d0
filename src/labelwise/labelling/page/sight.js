// Which cells of a question the user has had in view. No other is saved with a value that they did not give it.

import { useLayoutEffect, useState } from "preact/hooks";

const IN_VIEW = 0.6; // Of a cell
const GLANCE_MILLISECONDS = 200; // A cell that flies past in less was not seen.

/**
 * Watches the elements with a `data-key` in a scrolling box.
 * @param {{current: HTMLElement | null}} box
 * @returns {Map<string, number>} When each came into view.
 */
export function useSight(box) {
  const [[since], setSince] = useState([/** @type {Map<string, number>} */ (new Map())]);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((entries) => {
      for (const { target, intersectionRatio, time } of entries) {
        const key = /** @type {HTMLElement} */ (target).dataset.key ?? "";
        if (intersectionRatio >= IN_VIEW) since.set(key, since.get(key) ?? time);
        else if (time - (since.get(key) ?? 0) < GLANCE_MILLISECONDS) since.delete(key);
      }
      setSince([since]);
    }, { threshold: IN_VIEW });
    box.current?.querySelectorAll("[data-key]").forEach((cell) => observer.observe(cell));
    return () => observer.disconnect();
  }, []);
  return since;
}
