// Drawing one card. Names reach the page as text nodes and attribute values, never as markup.

const SVG = "http://www.w3.org/2000/svg";
const MARKS = { 1: { title: "Annotated", textContent: "✓" }, "-1": { title: "Not known", textContent: "?" } };

/** The label that a card's heat map and neighbours are for. */
const labelOf = (card, labels) => labels[card.bars[0].label];

function percent(probability) {
  if (probability < 0.01) return "<1%";
  return probability > 0.99 ? ">99%" : `${Math.round(100 * probability)}%`;
}

/** The density of Beta(a, b), scaled to its own peak, as an outline in a box of 100 by 100. */
function betaOutline(a, b) {
  const mean = a / (a + b);
  const deviation = Math.sqrt((mean * (1 - mean)) / (a + b + 1));
  const edge = 0.005;
  // An even grid alone would step over a narrow peak.
  const even = Array.from({ length: 51 }, (_, i) => i / 50);
  const aroundMean = Array.from({ length: 33 }, (_, i) => mean + ((i - 16) / 4) * deviation);
  const xs = [...even, ...aroundMean].map((x) => Math.min(Math.max(x, edge), 1 - edge)).sort((x, y) => x - y);
  const logs = xs.map((x) => (a - 1) * Math.log(x) + (b - 1) * Math.log1p(-x));
  const peak = Math.max(...logs);
  const points = xs.map((x, i) => `${(100 * x).toFixed(2)} ${(100 - 92 * Math.exp(logs[i] - peak)).toFixed(1)}`);
  return `M${100 * edge} 100L${points.join("L")}V100`;
}

function betaCurve({ a, b }) {
  if (a === null) return element("span");
  const [curve, title, path] = ["svg", "title", "path"].map((tag) => document.createElementNS(SVG, tag));
  const attributes = { class: "curve", role: "img", viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  for (const [name, value] of Object.entries(attributes)) curve.setAttribute(name, value);
  title.textContent = `Beta(${a}, ${b})`;
  path.setAttribute("d", betaOutline(a, b));
  curve.append(title, path);
  return curve;
}

function drawBar(bar, labels) {
  const fill = element("span", { className: "fill" });
  fill.style.width = `${100 * bar.probability}%`;
  return element(
    "div",
    { className: bar.highlighted ? "bar highlighted" : "bar" },
    element("span", { className: "tick", ...MARKS[bar.annotation] }),
    element("span", { className: "label" }, labels[bar.label]),
    element("span", { className: "track" }, fill),
    element("span", { className: "percent" }, percent(bar.probability)),
    betaCurve(bar),
  );
}

function drawAnnotations({ present, absent, unknown }, labels) {
  const names = (numbers) => numbers.map((label) => labels[label]).join(", ");
  const chips = present.map((label) => element("span", { className: "chip" }, labels[label]));
  const rest = [];
  if (absent) rest.push(absent.length ? `absent: ${names(absent)}; the rest is not known` : "the rest is not known");
  else if (unknown.length) rest.push(`not known: ${names(unknown)}`);
  const isBare = !present.length && absent?.length === 0;
  const parts = ["Annotated", ...(chips.length ? chips : [" with no label"]), ...rest.map((text) => ` (${text})`)];
  return element("p", { className: "annotations" }, ...(isBare ? ["No annotations"] : parts));
}

function drawNeighbours({ having, lacking, votes, voters }, label, training) {
  const tile = (row) => {
    const { thumbnail, name } = training[row];
    const properties = { type: "button", className: "neighbour", title: name, value: row };
    return element("button", properties, drawPicture({ source: thumbnail, name, missing: name }));
  };
  const group = (className, caption, rows) =>
    element(
      "figure",
      { className },
      ...(rows.length ? rows.map(tile) : [element("span", { className: "none" }, "None")]),
      element("figcaption", {}, caption),
    );
  return element(
    "div",
    { className: "neighbours" },
    element("p", {}, `“${label}” is on ${votes} of the ${voters} nearest training images`),
    group("having", "Nearest with it", having),
    group("lacking", "Nearest without", lacking),
  );
}

/** A training image, large, beside the card's own. */
function drawPair(card, row, { labels, training }) {
  const figure = ({ thumbnail, name }, heading) =>
    element(
      "figure",
      {},
      drawPicture({ source: thumbnail, name }),
      element("figcaption", {}, element("b", {}, heading), element("bdi", {}, name)),
    );
  const heading = `A training image ${card.neighbours.having.includes(row) ? "with" : "without"} “${labelOf(card, labels)}”`;
  return element("div", { className: "pair" }, figure(training[row], heading), figure(card.image, "The card's image"));
}

function drawActions() {
  const button = (value, text) => element("button", { type: "button", className: value, value }, text);
  return element("div", { className: "actions" }, button("accepted", "Accept"), button("rejected", "Reject"));
}

function drawCard(card, { labels, training }) {
  const { name, split, thumbnail } = card.image;
  const label = labelOf(card, labels);
  const picture = drawPicture({ source: thumbnail, name, heat: card.heat, heatOf: label });
  picture.append(
    element("span", { className: "pill rank" }, card.rank),
    element("button", { type: "button", className: "pill verdict", value: "undecided", title: "Take back" }),
  );
  const body = element(
    "div",
    { className: "body" },
    element("header", {}, element("h3", {}, card.title), element("span", { className: "pill tag" }, card.tag)),
    card.detail && element("p", { className: "detail" }, card.detail),
    card.step && element("p", { className: "step" }, card.step),
    element("div", { className: "bars" }, ...card.bars.map((bar) => drawBar(bar, labels))),
    drawAnnotations(card.image, labels),
    card.neighbours && drawNeighbours(card.neighbours, label, training),
    element(
      "div",
      { className: "source" },
      element("span", { className: "file" }, element("bdi", {}, name)),
      element("span", { className: "split" }, split),
    ),
    card.fix && drawActions(),
  );
  const drawn = element("article", { className: "card", tabIndex: -1 }, picture, body);
  drawn.dataset.kind = card.kind;
  return drawn;
}

function showDecision(drawn, decision) {
  drawn.dataset.decision = decision;
  const textContent = { accepted: "Accepted ✕", rejected: "Rejected ✕" }[decision] ?? "";
  Object.assign(drawn.querySelector(".verdict"), { textContent, hidden: !textContent });
  for (const button of drawn.querySelectorAll(".actions button")) {
    button.setAttribute("aria-pressed", button.value === decision);
  }
}
