// What the server sends (docs/app.md), and what the review page's components give every script.

type Value = "yes" | "no" | "unsure";
type Interval = [low: number, high: number];
type Estimate = [value: number, low: number, high: number];

interface Audit {
  precision: Interval; recall: Interval; precision_verdict: string; recall_verdict: string;
  yes: number; drawn: number; answered: number;
}
interface Label {
  name: string; words: string; yes: number; no: number; unsure: number;
  verdict: string | null; more: number | null; too_rare: boolean | null; ap: Estimate | null;
  batch: { audit_left: number; asks_left: number; audit: Audit | null } | null;
}
interface Named { id: number; name: string }
interface Step {
  number: number; time: number | null; outside: boolean; undone: boolean; can_turn: boolean;
  added: string[]; removed: string[]; renamed: Record<string, string>; words: Record<string, string>;
  values: Partial<Record<Value | "cleared", number>>;
  labels: string[]; label_count: number; images: Named[]; image_count: number;
}
interface Attempt {
  stage: "training" | "tagging" | "done" | "failed"; revision: number; seconds: number;
  error?: string; run?: string; commands?: string[];
}
interface State {
  revision: number; identity: string; table: string; tags: string | null; level: number; knows_words: boolean;
  images: number; unreadable: number; unprepared: number; answers: number; undrawn: number;
  learning: boolean; refitting: boolean; finish: Attempt | null; can_undo: boolean; can_redo: boolean;
  labels: Label[]; quality: { images: number; groups: number; map: Estimate | null };
  disputed: Step[]; problems: string[];
}
interface Asked {
  kind: "labels" | "image" | "grid" | "done"; revision: number; granted?: boolean; validation: boolean;
  purpose: "likeliest" | "doubtful" | "unlikeliest" | "varied" | "sample" | "audit" | "asks" | null;
  labels: string[]; images: (Named & { likely: boolean | null })[];
}
interface Described extends Named { answers: Record<string, Value>; tags: string[]; chances: Record<string, number> }
interface TagCounts { images: number; yours: number; models: number; open: number }
interface Offer { verdicts: Record<string, string | null>; sure: TagCounts; guessed: TagCounts }

/** A question with what the user has done to it. `marks` are by `keyOf`, and `preset` is for all other cells. */
interface Draft { asked: Asked; wish: string; marks: Record<string, Value>; preset?: Value; undone?: number }
interface Cell { key: string; image: Asked["images"][0]; label: string; value: Value }
/** The page's address, less the token. */
type Place = Partial<Record<"view" | "label" | "only" | "state" | "name" | "words" | "like" | "step" | "image", string>>;
type Actions = Record<string, (key: string) => unknown>;

declare function say(text: string): void;
declare function unsay(): void;
declare function drawPicture(picture: { source?: string; name?: string; missing?: string }): HTMLElement;
declare function drawHeat(heat: object): HTMLCanvasElement;
declare function installLegend(bindings: object[], explanation: Node): HTMLElement;
declare class Enlarged {
  constructor(step: (by: number) => void);
  dialog: HTMLDialogElement;
  isOpen: boolean;
  show(drawn: Node, index: number, count: number): void;
  close(): void;
}
