// Fixes that were accepted on an earlier page and that this one lacks, so that its download cannot make them.

/** Image, label and suggestion, for each change of a fix. `fix_name` in cards.py spells the argument. */
function changesOf(fix) {
  const [image, ...changes] = fix.split(/\n(?=[+-])/);
  return changes.map((change) => [image, change.slice(1), change[0] === "+" ? "add" : "remove"]);
}

function asCsv(rows) {
  // The apostrophe keeps a spreadsheet from running the cell.
  const cell = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  return new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\n`)], { type: "text/csv" });
}

/** Dismissing only hides the notice: a later page that has these fixes shows them as accepted. */
function showDropped(notice, decisions, offered) {
  const key = `labelwise-review-dismissed-at-${location.pathname}`;
  const dropped = decisions.accepted.filter((fix) => !offered.has(fix));
  const dismissed = [stored(key)].flat().filter((fix) => dropped.includes(fix));
  store(key, dismissed);
  notice.hidden = dismissed.length === dropped.length;
  const changes = dropped.flatMap(changesOf);
  notice.querySelector("strong").textContent =
    dropped.length === 1 ? "1 fix that you accepted is" : `${dropped.length} fixes that you accepted are`;
  notice
    .querySelector("ul")
    .replaceChildren(...changes.map(([image, label, verb]) => element("li", {}, `${verb} “${label}”: ${image}`)));
  notice.querySelector(".save").onclick = () =>
    saveFile("dropped-fixes.csv", asCsv([["image", "label", "suggestion"], ...changes]));
  notice.querySelector(".dismiss").onclick = () => {
    store(key, dropped);
    notice.hidden = true;
  };
}
