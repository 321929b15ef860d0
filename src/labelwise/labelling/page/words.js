// Numbers, verdicts and steps in words.

export const WORDS = { yes: "Yes", no: "No", unsure: "Can't tell" };
export const VALUES = /** @type {Value[]} */ (Object.keys(WORDS));

export const number = (/** @type {number} */ count) => count.toLocaleString("en");
export const counted = (/** @type {number} */ count, /** @type {string} */ noun) =>
  `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const fileName = (/** @type {string} */ path) => path.split(/[\\/]/).at(-1) ?? "";
export const quoted = (/** @type {string[]} */ names) => names.map((name) => `“${name}”`).join(", ");
/** Rounded down, so that 89.6 does not read as the 90 that it falls short of. */
export const percent = (/** @type {number} */ share) => Math.floor(100 * share + 1e-6);

/** @param {Label} label @returns {{tone: "accept" | "check" | "more" | "none", text: string}} */
export function verdictOf({ verdict, more, too_rare, batch }) {
  if (batch) {
    const word = batch.audit?.precision_verdict;
    if (word === "accept") return { tone: "accept", text: "Accept" };
    if (word === "check by hand") return { tone: "check", text: "Check by hand" };
    if (batch.audit_left) return { tone: "more", text: `${number(batch.audit_left)} to audit` };
    return { tone: "none", text: word === "no tags" ? "No tags" : "Cannot tell" };
  }
  if (verdict === "accept") return { tone: "accept", text: "Accept" };
  if (more && !too_rare) return { tone: "more", text: `About ${number(more)} more answers` };
  return verdict ? { tone: "check", text: "Check by hand" } : { tone: "none", text: "No verdict yet" };
}

/** @param {Step} step */
export function stepInWords({ added, removed, renamed, words, values, labels, label_count }) {
  const counts = Object.entries(values).map(([value, count]) => `${number(count)} ${value === "unsure" ? "can't tell" : value}`);
  const about = label_count > 3 ? counted(label_count, "label") : quoted(labels);
  return [
    ...Object.entries(renamed).map(([old, name]) => `“${old}” became “${name}”`),
    added.length > 8 ? `Added ${added.length} labels` : added.length && `Added ${quoted(added)}`,
    removed.length && `Removed ${quoted(removed)}`,
    ...Object.entries(words).slice(0, 3).map(([name, text]) => `Described “${name}” ${text ? `as “${text}”` : "by its name"}`),
    counts.length && `${about}: ${counts.join(", ")}`,
  ].filter(Boolean).join(". ");
}

/** @param {number} count @param {string} label @param {Value | null} value */
export const messageFor = (count, label, value) =>
  `“${label}” in ${counted(count, "picture")}: ${value ? WORDS[value].toLowerCase() : "cleared"}. Undo takes that back.`;
