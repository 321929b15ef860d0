// What every page needs: elements, dialogs, messages, and clicks that count once.

/** Text among the children stays text. Those that are falsy are left out. */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** A modal dialog under a bar that stays in view. The bar's last button closes it, as does a click beside it. */
function newDialog(className, ariaLabel, ...inBar) {
  const close = element("button", { type: "button", className: "close", onclick: () => dialog.close() }, "Close");
  const dialog = element("dialog", { className, ariaLabel, tabIndex: -1 }, element("header", {}, ...inBar, close));
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  return document.body.appendChild(dialog);
}

// A popover, so that it shows above a dialog.
const message = document.body.appendChild(element("p", { className: "message", role: "status", popover: "manual" }));
let messageTimer;

function say(text) {
  message.textContent = text;
  message.togglePopover(false);
  message.showPopover();
  clearTimeout(messageTimer);
  messageTimer = setTimeout(unsay, 8000);
}

function unsay() {
  message.togglePopover(false);
}

function saveFile(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The second half of a double click would undo the first, or land on what the first has opened.
let lastClicked;
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2) lastClicked = event.target;
    else if (event.target !== lastClicked || !event.target.matches(".repeats")) event.stopPropagation();
  },
  { capture: true },
);

// A control that was used with the pointer hands the keys back to the page.
let pointerWasLast = false;
addEventListener("pointerdown", () => (pointerWasLast = true));
addEventListener("keydown", () => (pointerWasLast = false));
addEventListener("click", ({ target }) => pointerWasLast && target.closest("button, summary")?.blur(), true);
addEventListener("change", ({ target }) => pointerWasLast && target.matches("select") && target.blur());
