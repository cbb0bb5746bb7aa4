// One row: its key in full, its columns a page at a time, and the value of one of them.

import { byId, copyButton, el, grid, link, setLink } from "../dom.js";
import { bytes, counted, number } from "../format.js";
import { rove } from "../keyboard.js";
import { pick } from "../route.js";
import { Task } from "../task.js";
import { brief, columnLabel, keyLabel, widenLinks } from "./cells.js";
import { lastGrid } from "./rows.js";
import { drawValue } from "./value.js";

let shown = null; // the place
let firstColumn = null; // which is on show until another is chosen

const cell = new Task(byId("cell"), "value", (value) => drawValue(value, shown));
const columns = new Task(byId("columns"), "row", drawColumns, () => setPager());

function setPager(earlier, later, summary = "") {
  const at = (offset) => offset !== undefined && { view: "row", ...pick(shown, ["table", "row"]), offset };
  setLink(byId("columns-earlier"), at(earlier));
  setLink(byId("columns-later"), at(later));
  byId("columns-earlier").parentNode.hidden = summary.endsWith("column") || summary.endsWith("columns");
  byId("columns-summary").textContent = summary;
}

function drawColumns(row, { table }) {
  const { cells, offset, pageSize, more } = row;
  const range = `Columns ${number(offset + 1)} to ${number(offset + cells.length)}`;
  setPager(offset ? Math.max(offset - pageSize, 0) : undefined, more ? offset + pageSize : undefined, offset || more ? range : counted(cells.length, "column"));
  drawKey(row);
  firstColumn = cells[0]?.column;
  queueMicrotask(() => showCell(true)); // once the list is in the page
  if (!cells.length) return [el("p.empty", offset ? "The row has no more columns." : row.exists ? "All its columns are NULL." : "There is no such row. It may have been deleted.")];

  const line = (each) => {
    const name = link({ view: "row", table, row: row.row, offset, column: each.column }, columnLabel(each));
    name.dataset.column = name.dataset.focus = each.column;
    return [name, brief(each)];
  };
  return [widenLinks(grid(["column", "value"], cells.map(line)), "tr")];
}

function drawKey({ row, hex, parts, keyColumns }) {
  const isPlain = parts.length === 1 && ["text", "bytes"].includes(parts[0][0]);
  const named = keyColumns.length === parts.length && parts.map(([, text], at) => el("span.chip", el("small", keyColumns[at].name), text));
  byId("key").replaceChildren(
    el("div", !isPlain && el("p", ...(named || [keyLabel(parts)])), el(isPlain ? "code.plain" : "code", row)),
    el("div.group", el("small", bytes(hex.length / 2)), copyButton("Copy key", () => row), copyButton("Copy hex", () => hex)),
  );
}

function showCell(afresh) {
  const column = shown.column ?? firstColumn;
  const links = [...columns.result.querySelectorAll("a")];
  const chosen = links.find((each) => each.dataset.column === column);
  for (const each of links) each.closest("tr").classList.toggle("chosen", each === chosen);
  rove(columns.result, "a", chosen);
  if (column === undefined) cell.clear();
  else cell.show({ ...pick(shown, ["table", "row"]), column, timestamp: shown.at }, afresh);
}

export const rowView = {
  show(place, asked) {
    if (place.row !== shown?.row) byId("key").replaceChildren();
    shown = place;
    const query = pick(place, ["table", "row", "offset"]);
    byId("row-table").textContent = place.table;
    setLink(byId("row-table"), lastGrid(place.table));
    setLink(byId("row-path"), { view: "engine", read: "get", ...pick(place, ["table", "row"]) });
    columns.show(query, asked);
    if (columns.busy) cell.clear();
    else showCell(false);
  },
  follow: (state) => columns.follow(state),
  leave() {
    columns.clear();
    cell.clear();
  },
};
