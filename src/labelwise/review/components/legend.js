// The keyboard, and a bar that stays in view with the keys and the way to the page's legend.

/**
 * Each binding is `{ keys, does, act, className, once, when }`. `act` takes the key that was pressed, and `keys` maps
 * each key's name to its cap. One that is `once` ignores a key that is held down, and one with `when` counts only
 * while that returns true.
 * `explanation` is the page's own part of the legend, and `controls` join the bar. Returns the bar.
 */
function installLegend(bindings, explanation, ...controls) {
  const dialog = newDialog("legend", "Key to the page", element("h2", {}, "Key to the page"));
  const toggle = () => (dialog.open ? dialog.close() : dialog.showModal());
  const own = { keys: { "?": "?" }, does: "key to the page", act: toggle, once: true };
  const hints = (listed) =>
    element(
      "div",
      { className: "hints" },
      ...listed.map(({ keys, does, className = "" }) => {
        const caps = Object.values(keys).map((cap) => cap && element("kbd", {}, cap));
        return element("span", { className }, ...caps, ` ${does}`);
      }),
    );
  dialog.append(element("section", {}, explanation, hints([...bindings, own])));

  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const takes = ({ keys, when = () => true }) => Object.hasOwn(keys, key) && when();
    const binding = (dialog.open ? [own] : [...bindings, own]).find(takes);
    const pressable = key === " " || key === "enter" ? ", button, summary, a" : "";
    const isForControl = event.target.matches(`select, input, textarea${pressable}`);
    if (!binding || isForControl || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    if (!(event.repeat && binding.once)) binding.act(key);
  });

  const opener = element("button", { type: "button", className: "open-legend", onclick: toggle }, "Key");
  return document.body.appendChild(element("footer", { className: "keys" }, hints(bindings), ...controls, opener));
}
