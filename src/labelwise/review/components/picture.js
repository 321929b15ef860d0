// A picture, with a heat map laid over it.

const HEAT_PIXELS = 128;

/** For each pixel along one side, the four places around it, each with its Catmull-Rom weight. */
function cubicTaps(places) {
  return Array.from({ length: HEAT_PIXELS }, (_, pixel) => {
    const at = ((pixel + 0.5) * places) / HEAT_PIXELS - 0.5;
    return [-1, 0, 1, 2].map((step) => {
      const place = Math.floor(at) + step;
      const d = Math.abs(at - place);
      const weight = d < 1 ? (1.5 * d - 2.5) * d * d + 1 : ((2.5 - 0.5 * d) * d - 4) * d + 2;
      return { place: Math.max(0, Math.min(place, places - 1)), weight };
    });
  });
}

/** Dims the picture away from the evidence, and rings it. `packed_heat` in thumbnails.py makes the argument. */
function drawHeat({ columns, levels }) {
  const map = Uint8Array.from(atob(levels), (character) => character.charCodeAt(0));
  const [across, down] = [cubicTaps(columns), cubicTaps(map.length / columns)];
  const image = new ImageData(HEAT_PIXELS, HEAT_PIXELS);
  for (let pixel = 0; pixel < HEAT_PIXELS ** 2; pixel++) {
    let level = 0;
    for (const y of down[Math.floor(pixel / HEAT_PIXELS)]) {
      for (const x of across[pixel % HEAT_PIXELS]) level += y.weight * x.weight * map[y.place * columns + x.place];
    }
    level = Math.max(0, Math.min(level / 255, 1));
    // The peak is hardly tinted, since that is what the user has to judge.
    const shade = 0.5 * Math.max(0, 1 - level / 0.65);
    const glow = 0.12 * level ** 2 + 0.6 * Math.exp(-(((level - 0.65) / 0.06) ** 2));
    const [opacity, at] = [shade + glow, 4 * pixel];
    image.data[at] = (255 * glow) / opacity;
    image.data[at + 1] = (200 * glow) / opacity;
    image.data[at + 3] = 255 * opacity;
  }
  const canvas = element("canvas", { className: "heat", width: HEAT_PIXELS, height: HEAT_PIXELS });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/** Fills whatever box it is given. `heatOf` names the map's label, and `missing` stands in for no `source`. */
function drawPicture({ source, name, heat, heatOf, missing = "This image can no longer be read" }) {
  if (!source) return element("div", { className: "picture" }, missing);
  const image = element("img", { src: source, alt: name });
  const frame = element("div", { className: "frame" }, image, heat && drawHeat(heat));
  image.addEventListener("load", () => {
    frame.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    image.classList.toggle("tiny", Math.max(image.naturalWidth, image.naturalHeight) <= 64);
  });
  const caption = heat && element("span", { className: "pill heat" }, `Most like “${heatOf}”`);
  return element("div", { className: "picture" }, frame, caption);
}

/** A button that shows or hides every heat map of the page. All such buttons agree. */
function heatButton() {
  const properties = { type: "button", className: "heat-switch repeats", ariaPressed: "true", onclick: toggleHeat };
  return element("button", properties, "Heat");
}

function toggleHeat() {
  const isHidden = document.body.classList.toggle("without-heat");
  for (const button of document.querySelectorAll(".heat-switch")) button.ariaPressed = String(!isHidden);
}
