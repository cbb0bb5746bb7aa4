// Building the page. Strings only ever become text nodes or attribute values, never markup.

import { linkTo } from "./route.js";

export const byId = (id) => document.getElementById(id);

/** `el("li.flush", "text", child)`. Children that are null or false are left out. */
export function el(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const button = (title, onclick) => Object.assign(el("button", title), { type: "button", onclick });

export const link = (place, ...children) => Object.assign(el("a", ...children), { href: linkTo(place) });

/** With no place it leads nowhere, but can keep the focus. */
export function setLink(node, place) {
  if (place) node.href = linkTo(place);
  else node.removeAttribute("href");
  node.tabIndex = place ? 0 : -1;
  node.ariaDisabled = !place;
}

export const setCurrent = (node, isCurrent) => (node.ariaCurrent = isCurrent ? "page" : null);

export function copyButton(title, textOf) {
  const node = button(title, async () => {
    node.textContent = await navigator.clipboard.writeText(textOf()).then(() => "Copied", () => "Not allowed");
    setTimeout(() => (node.textContent = title), 1500);
  });
  return node;
}

/** A table, from headings and the cells of each row. */
export function grid(headings, rows) {
  const line = (tag, cells) => el("tr", ...cells.map((cell) => el(tag, cell)));
  return el("table", el("thead", line("th", headings)), el("tbody", ...rows.map((r) => line("td", r))));
}

/** Sets the text of the first descendant that matches each selector. */
export function fill(node, texts) {
  for (const [selector, text] of Object.entries(texts)) {
    const child = node.querySelector(selector);
    if (child.textContent !== text) child.textContent = text;
  }
}

/**
 * Gives `parent` one child for each item. An item keeps its node for as long as it keeps its key,
 * so only new things animate, and a click or a scroll position survives the next frame.
 */
export function mirror(parent, items, keyOf, create, update = () => {}) {
  const keys = items.map((item) => String(keyOf(item)));
  const wanted = new Set(keys);
  const known = new Map();
  for (const node of [...parent.children]) {
    if (wanted.has(node.dataset.key) && !known.has(node.dataset.key)) known.set(node.dataset.key, node);
    else node.remove();
  }
  let next = parent.firstElementChild;
  items.forEach((item, at) => {
    const node = known.get(keys[at]) ?? create(item);
    known.delete(keys[at]);
    node.dataset.key = keys[at];
    if (node === next) next = next.nextElementSibling;
    else parent.insertBefore(node, next);
    update(node, item);
  });
}

export function setOptions(select, titles) {
  mirror(select, titles, ([value]) => value, ([value, title]) => new Option(title, value));
}
