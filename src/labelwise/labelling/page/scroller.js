// A grid of any number of cards, of which only those near the window exist.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useSize } from "./parts.js";

const [LEAST_WIDTH, GAP, CAPTION] = [164, 10, 66]; // Pixels
const SPARE_ROWS = 2;
const TALLEST = 8_000_000; // Browsers cut off an element at a few times this, so a longer grid scrolls faster.

/** The place in it outlasts a reload, and Back. @param {number | undefined} count  Undefined while it is unknown */
export function useScroller(count) {
  const box = useRef(/** @type {HTMLElement | null} */ (null));
  const { width, height } = useSize(box);
  const [top, setTop] = useState(0);
  const columns = Math.max(2, Math.floor((width + GAP) / (LEAST_WIDTH + GAP)));
  const pitch = Math.round((0.8 * (width + GAP)) / columns) + CAPTION + GAP;
  const whole = Math.ceil((count ?? 0) / columns) * pitch;
  const speed = whole > TALLEST ? (whole - height) / (TALLEST - height) : 1;
  const firstRow = Math.max(0, Math.floor((top * speed) / pitch) - SPARE_ROWS);
  const rows = width ? Math.ceil(height / pitch) + 2 * SPARE_ROWS + 1 : 0;
  const scrollTo = (/** @type {number} */ offset) => (box.current?.scrollTo(0, offset / speed), setTop(box.current?.scrollTop ?? 0));

  const isReady = count !== undefined && width > 0;
  useLayoutEffect(() => {
    if (isReady) scrollTo(Math.floor((history.state?.first ?? 0) / columns) * pitch);
  }, [isReady, columns]);
  useLayoutEffect(() => {
    const first = Math.round((top * speed) / pitch) * columns;
    const timer = setTimeout(() => isReady && history.replaceState({ ...history.state, first }, ""), 150);
    return () => clearTimeout(timer);
  }, [top]);

  return {
    box,
    columns,
    firstInView: Math.min(Math.ceil((top * speed) / pitch) * columns, (count ?? 1) - 1),
    first: firstRow * columns,
    last: (firstRow + rows) * columns,
    onScroll: () => setTop(box.current?.scrollTop ?? 0),
    space: { height: `${Math.min(whole, TALLEST)}px` },
    window: {
      transform: `translateY(${top + firstRow * pitch - top * speed}px)`,
      gridTemplateColumns: `repeat(${columns}, minmax(0, 1fr))`,
      gridAutoRows: `${pitch - GAP}px`,
      gap: `${GAP}px`,
    },
    reveal(/** @type {number} */ index) {
      const [start, offset] = [Math.floor(index / columns) * pitch, (box.current?.scrollTop ?? 0) * speed];
      scrollTo(Math.min(start, Math.max(offset, start + pitch - height)));
    },
  };
}
