"use strict";

const alphabet = new Intl.Collator(undefined, { numeric: true });

// Numbers sort by their unrounded keys, and a cell with none comes last either way.
function compare(a, b, sign) {
  const [x, y] = [a.dataset.key, b.dataset.key];
  if (x === undefined) return sign * alphabet.compare(a.textContent, b.textContent);
  return x && y ? sign * (x - y) : !x - !y;
}

for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const rows = [...body.rows]; // Ties keep this first order.
  const headings = [...table.tHead.lastElementChild.cells];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      for (const other of headings) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      body.append(...[...rows].sort((a, b) => compare(a.cells[column], b.cells[column], sign)));
      table.parentElement.scrollTop = 0;
    });
  });
}

for (const image of document.querySelectorAll("img[data-copy]")) {
  image.src = document.getElementById(image.dataset.copy).src;
}

for (const link of document.querySelectorAll("a.png")) {
  link.href = link.closest("figure").querySelector("img").src;
}

for (const picture of document.querySelectorAll(".album figure")) {
  const toggle = () => picture.classList.toggle("large");
  picture.querySelector("img")?.addEventListener("click", toggle);
  picture.addEventListener("keydown", ({ key }) => key === "Enter" && toggle());
}

for (const link of document.querySelectorAll("td a")) {
  link.addEventListener("click", () => {
    const album = document.querySelector(link.hash);
    album.open = (album.closest(".more") ?? album).open = true;
  });
}
