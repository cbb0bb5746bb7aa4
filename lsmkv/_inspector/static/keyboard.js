// Focus. A set of many things is one stop for Tab, with the arrow keys inside it.

const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1, Home: -Infinity, End: Infinity };
const ROVING = "[data-roving]";

/** Call it after each change to the `items` within `container`. */
export function rove(container, items, preferred = null) {
  container.dataset.roving = items;
  const all = [...container.querySelectorAll(items)];
  const stop = all.find((item) => item === document.activeElement) ?? preferred ?? all.find((item) => item.tabIndex === 0) ?? all[0];
  for (const item of all) {
    const index = item === stop ? 0 : -1;
    if (item.tabIndex !== index) item.tabIndex = index;
  }
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const container = target.closest?.(ROVING);
  if (!container || !(key in STEPS) || event.altKey || event.metaKey) return;
  const items = container.dataset.roving;
  let line = [...container.querySelectorAll(items)];
  const column = target.closest("td, th")?.cellIndex;
  if (column !== undefined && (key === "ArrowUp" || key === "ArrowDown")) {
    line = line.filter((item) => item.closest("td, th").cellIndex === column);
  }
  line[Math.min(Math.max(line.indexOf(target) + STEPS[key], 0), line.length - 1)]?.focus();
  rove(container, items);
  event.preventDefault();
});

/** If `change` removes the focused element, its successor by `data-focus` gets the focus. */
export function keepingFocus(container, change) {
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  change();
  if (!focused || focused === document.activeElement) return;
  const name = focused.dataset.focus;
  const successor = name && [...container.querySelectorAll("[data-focus]")].find((n) => n.dataset.focus === name);
  (focused.isConnected ? focused : successor || container).focus();
}
