// Keys and values in brief, for grids and lists.

import { el } from "../dom.js";
import { bytes } from "../format.js";

const MAX_THUMBNAIL = 4e6; // bytes
const MAX_PART = 200; // characters
const MEANINGS = {
  packed: "decoded as keys.pack writes it",
  time: "a reversed time, in UTC",
  counter: "decoded as an 8-byte counter",
};

function piece(kind, text) {
  const node = el(`span.${kind}`, text);
  if (kind in MEANINGS) node.title = MEANINGS[kind];
  return node;
}

export const keyLabel = (parts) => el("span.key", ...parts.map(([kind, text]) => piece(kind, text.slice(0, MAX_PART))));

export function brief({ kind, text, size, url }) {
  if (kind === "picture") {
    const thumbnail = url && size <= MAX_THUMBNAIL && Object.assign(el("img"), { loading: "lazy", alt: "", src: url });
    return el("span.object", thumbnail || null, el("span", text), el("small", bytes(size)));
  }
  if (kind === "bytes") return el("span.object", piece(kind, text), el("small", bytes(size)));
  if (text === "") return el("small", "empty");
  return piece(kind === "text" && !/\s/.test(text) ? "word" : kind, text);
}

/** A typed column goes by its own name, and one of bytes by its family and qualifier. */
export function columnLabel({ column, name, type }) {
  if (name) return el("span.column", name, " ", el("small", type));
  const colon = column.indexOf(":") + 1;
  return el("span.column", el("small", column.slice(0, colon)), column.slice(colon));
}

/** A click anywhere in a `place`, such as a cell, follows its link. Selecting text does not. */
export function widenLinks(table, place) {
  table.onclick = ({ target }) => target.closest("a") || String(getSelection()) || target.closest(place)?.querySelector("a")?.click();
  return table;
}

/** Marks the cells of a grid's columns that hold numbers, which line up on the right. */
export function alignNumbers(table) {
  for (const cell of table.querySelectorAll("td:has(.number)")) {
    cell.classList.add("right");
    table.tHead.rows[0].cells[cell.cellIndex].classList.add("right");
  }
  return table;
}
