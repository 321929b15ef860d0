// The side of the page: the curve so far, what it says, and each label's quality.

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const fixed = (value) => value.toFixed(2).replace(/^-0\.00$/, "0.00").replace("-", "−");
const range = ([, low, high]) => `${fixed(low)} to ${fixed(high)}`;

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function drawCurve({ curve, map }) {
  byId("curve").toggleAttribute("hidden", curve.length < 2);
  if (curve.length < 2) return;
  const [most, last] = curve.at(-1);
  const floor = Math.min(0.8, Math.floor(5 * Math.min(...curve.map(([, value]) => value), map?.[1] ?? 1)) / 5);
  const x = (answers) => 28 + (264 * answers) / most;
  const y = (value) => 92 - (85 * (value - floor)) / (1 - floor);
  const levels = [floor, (floor + 1) / 2, 1].flatMap((level) => [
    shape("path", { class: "rule", d: `M28 ${y(level)}H300` }),
    shape("text", { x: 0, y: y(level) + 4 }, level.toFixed(1)),
  ]);
  byId("curve").replaceChildren(
    ...levels,
    shape("text", { x: 28, y: 109 }, "0"),
    shape("text", { x: 300, y: 109, "text-anchor": "end" }, counted(most, "training answer")),
    map ? shape("path", { class: "band", d: `M${x(most)} ${y(map[1])}V${y(map[2])}` }) : "",
    shape("polyline", { points: curve.map(([answers, value]) => `${x(answers)},${y(value)}`).join(" ") }),
    shape("circle", { cx: x(most), cy: y(last), r: 3.5 }),
  );
}

function showQuality(quality, isRefitting) {
  const { curve, map, gain, since, trend, images, groups } = quality;
  drawCurve(quality);
  const level = curve.length && element("strong", {}, `mAP ${fixed(curve.at(-1)[1])}`);
  byId("map").replaceChildren(level || "", map ? ` (${range(map)})` : "");
  const verdicts = {
    rising: "More answers still help.",
    flat: "More answers have stopped helping.",
    unclear: gain ? "Unclear whether more answers help." : "Too early to tell.",
  };
  byId("trend").className = trend;
  byId("trend").firstChild.textContent = verdicts[trend];
  byId("trend").lastChild.textContent = gain
    ? `The last ${(curve.at(-1)[0] - since).toLocaleString("en")} changed mAP by ${fixed(gain[0])} (${range(gain)}).`
    : "It is measured on validation images, which are mixed in as you go.";
  byId("basis").textContent = isRefitting && !images
    ? "Measuring…"
    : `On ${counted(images, "validation image")}${groups < images ? ` in ${counted(groups, "group")}` : ""}`;
}

/** `on` has `choose` and `remove`, which take a label's name. */
function showLabels(labels, chosen, on) {
  const rows = labels.map(({ name, yes, no, ap }) => {
    const track = element("span", { className: "interval" }, ap && element("i"), ap && element("b"));
    ap?.forEach((value, i) => track.style.setProperty(["--at", "--low", "--high"][i], `${100 * value}%`));
    const quality = ap ? `average precision ${fixed(ap[0])} (${range(ap)})` : "not measured yet";
    const properties = { ariaPressed: String(name === chosen), onclick: () => on.choose(name) };
    const choose = button(
      "label",
      { ...properties, title: `${name}: ${yes} yes, ${no} no; ${quality}` },
      element("span", { className: "name" }, name),
      element("small", {}, `${yes.toLocaleString("en")} yes`),
      track,
      element("span", { className: "figure" }, ap ? fixed(ap[0]) : "–"),
    );
    const remove = button("remove", { ariaLabel: `Remove ${name}`, title: "Remove", onclick: () => on.remove(name) }, "×");
    return element("li", {}, choose, remove);
  });
  const list = byId("labels");
  // Rows that are the same stay, with the focus or the pointer on them.
  if (rows.length !== list.children.length) list.replaceChildren(...rows);
  else rows.forEach((row, i) => row.isEqualNode(list.children[i]) || list.children[i].replaceWith(row));
}
