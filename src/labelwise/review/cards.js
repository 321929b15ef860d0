// Drawing one card. Names reach the page as text nodes and attribute values, never as markup.

const SVG = "http://www.w3.org/2000/svg";
const PRESENT = 1;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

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
  const tick = bar.annotation === PRESENT ? { title: "Annotated", textContent: "✓" } : {};
  return element(
    "div",
    { className: bar.highlighted ? "bar highlighted" : "bar" },
    element("span", { className: "tick", ...tick }),
    element("span", { className: "label", title: labels[bar.label] }, labels[bar.label]),
    element("span", { className: "track" }, fill),
    element("span", { className: "percent" }, percent(bar.probability)),
    betaCurve(bar),
  );
}

function drawPicture(card) {
  const { thumbnail, name } = card.image;
  const onload = ({ target }) => target.classList.toggle("tiny", target.naturalWidth <= 64);
  return element(
    "div",
    { className: "picture" },
    thumbnail ? element("img", { onload, src: thumbnail, alt: name }) : "This image can no longer be read",
    element("span", { className: "rank" }, card.rank),
    element("span", { className: "verdict" }),
  );
}

function drawActions() {
  const button = (value, text) => element("button", { type: "button", className: value, value }, text);
  return element("div", { className: "actions" }, button("accepted", "Accept"), button("rejected", "Reject"));
}

function drawCard(card, labels) {
  const { name, split } = card.image;
  const body = element(
    "div",
    { className: "body" },
    element("span", { className: "tag" }, card.tag),
    element("h3", {}, card.title),
    element("p", { className: "detail" }, card.detail),
    element("div", { className: "bars" }, ...card.bars.map((bar) => drawBar(bar, labels))),
    element(
      "div",
      { className: "source" },
      element("span", { className: "file", title: name }, element("bdi", {}, name)),
      element("span", { className: "split" }, split),
    ),
    ...(card.fix ? [drawActions()] : []),
  );
  const drawn = element("article", { className: "card", tabIndex: -1 }, drawPicture(card), body);
  drawn.dataset.kind = card.kind;
  return drawn;
}

function showDecision(drawn, decision) {
  drawn.dataset.decision = decision;
  drawn.querySelector(".verdict").textContent = { accepted: "Accepted", rejected: "Rejected" }[decision] ?? "";
  for (const button of drawn.querySelectorAll(".actions button")) {
    button.setAttribute("aria-pressed", button.value === decision);
  }
}
