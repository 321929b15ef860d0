// Fixes that were accepted on an earlier page, and that neither this page nor its tables have.

/** Image, label and suggestion, for each change of a fix that is still to be made in the tables under review. */
function stillToMake(fix, annotated, labels) {
  const { image, changes } = partsOf(fix);
  if (!Object.hasOwn(annotated, image)) return [];
  const { name, present, absent, unknown } = annotated[image];
  const isAbsent = (column) => absent?.includes(column) ?? !(present.includes(column) || unknown.includes(column));
  const isMade = (column, isAdded) => (isAdded ? present.includes(column) : isAbsent(column));
  return changes
    .filter(([label, isAdded]) => labels.includes(label) && !isMade(labels.indexOf(label), isAdded))
    .map(([label, isAdded]) => [name, label, isAdded ? "add" : "remove"]);
}

function asCsv(rows) {
  // The apostrophe keeps a spreadsheet from running the cell.
  const cell = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  return new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\n`)], { type: "text/csv" });
}

/** Dismissing only hides the notice: a later page that has these fixes shows them as accepted. */
async function showDropped(notice, decisions, offered, data) {
  const key = `labelwise-review-dismissed-at-${location.pathname}`;
  const elsewhere = decisions.accepted.filter((fix) => !offered.has(fix));
  const annotated = elsewhere.length ? await unpacked(data.annotated) : {};
  const changesOf = (fix) => stillToMake(fix, annotated, data.labels);
  const dropped = elsewhere.filter((fix) => changesOf(fix).length);
  const dismissed = [stored(key)].flat().filter((fix) => dropped.includes(fix));
  store(key, dismissed);
  notice.hidden = dismissed.length === dropped.length;
  if (!notice.hidden) scrollTo(0, 0);
  const changes = dropped.flatMap(changesOf);
  notice.querySelector("strong").textContent =
    dropped.length === 1 ? "1 fix that you accepted earlier is" : `${dropped.length} fixes that you accepted earlier are`;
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
