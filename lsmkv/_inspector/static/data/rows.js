// A table's rows in a grid, a page at a time.

import { byId, el, grid, link, setLink } from "../dom.js";
import { counted, number } from "../format.js";
import { rove } from "../keyboard.js";
import { READ, go, here, linkTo, pick } from "../route.js";
import { Task } from "../task.js";
import { alignNumbers, brief, columnLabel, keyLabel, widenLinks } from "./cells.js";

const PAGE = 50;
const BOXES = ["prefix", "row", "stop", "columns", "filter"];
const [view, form] = [byId("rows-view"), byId("rows-form")];

let shown = null; // the place
let scrolled = [0, 0];
const cellsByName = new Map(); // where each typed column is stored

/** Where the grid of this table was last, for the way back from one of its rows. */
export const lastGrid = (table) => (shown?.table === table ? shown : { view: "rows", table });

const allPages = (place) => pick(place, ["table", ...BOXES]);

function setPager(pages = {}, summary = "") {
  for (const name of ["first", "earlier", "later", "last"]) {
    setLink(byId(`rows-${name}`), pages[name] && { view: "rows", ...allPages(shown), ...pick(shown, ["limit"]), ...pages[name] });
  }
  byId("rows-summary").textContent = summary;
}

const total = new Task(byId("rows-total"), "count", ({ count }) => [`${counted(count, "row")} in all`]);
const task = new Task(view, "rows", drawPage, setPager);

function drawPage({ keyColumns, columns, rows, earlier, later }, query) {
  const [first, last] = [rows[0]?.row, rows.at(-1)?.row];
  setPager(
    {
      first: earlier && {},
      earlier: earlier && (first ? { before: first } : { last: 1 }),
      later: later && (last ? { after: last } : {}),
      last: later && { last: 1 },
    },
    `${counted(rows.length, "row")} ${earlier || later ? "on this page, read " : ""}in ${number(task.milliseconds)} ms`,
  );
  showAsTyped(keyColumns.length > 0);
  setLink(byId("rows-sql"), { view: "sql", sql: `SELECT * FROM "${query.table}" LIMIT ${PAGE}` });
  byId("rows-count").hidden = byId("rows-pages").hidden = !earlier && !later;
  for (const { name, column } of columns) if (name) cellsByName.set(name.toLowerCase(), column);
  if (!rows.length) {
    const narrowed = Object.keys(allPages(query)).length > 1;
    return [el("p.empty", earlier || later ? "There are no more rows." : narrowed ? "No row matches." : "The table is empty.")];
  }
  giveExamples(columns, rows[0]);

  const anyWide = rows.some((row) => row.wide);
  const line = ({ row, parts, cells, wide }) => {
    const open = (content, more = {}) => link({ view: "row", table: query.table, row, ...more }, content);
    const byColumn = keyColumns.length === parts.length ? parts.map(([kind, text]) => open(brief({ kind, text }))) : null;
    return [
      ...(byColumn ?? [open(keyLabel(parts)), ...keyColumns.slice(1).map(() => "")]),
      // A filter may have passed a version that is not the newest.
      ...cells.map((cell, at) => (cell ? open(brief(cell), { column: columns[at].column, at: query.filter && cell.timestamp }) : "")),
      ...(anyWide ? [wide ? open(el("span.more", "more columns →")) : ""] : []),
    ];
  };
  const keyHeadings = keyColumns.length ? keyColumns.map(columnLabel) : ["row key"];
  const table = grid([...keyHeadings, ...columns.map(columnLabel), ...(anyWide ? [""] : [])], rows.map(line));
  for (const row of table.rows) for (const cell of [...row.cells].slice(0, keyHeadings.length)) cell.classList.add("of-key");
  rove(table, "a");
  return [widenLinks(alignNumbers(table), "td")];
}

function showAsTyped(isTyped) {
  byId("rows-sql").hidden = byId("typed-hint").hidden = !isTyped;
  byId("bytes-hint").hidden = isTyped;
}

/** From the table's own data, where it has a short text, so that they work as they stand. */
function giveExamples(columns = [], row = { cells: [], parts: [] }) {
  const [kind, part] = row.parts[0] ?? [];
  const packed = kind === "packed" && `keys.pack(${Number.isNaN(Number(part)) ? JSON.stringify(part) : part})`;
  form.prefix.placeholder = packed || "\\xNN for a byte";
  const isPlain = ({ column }) => !/["\\]/.test(column);
  const at = row.cells.findIndex((cell, n) => cell?.kind === "text" && /^[\w .-]{1,20}$/.test(cell.text) && isPlain(columns[n]));
  const [column, value] = at < 0 ? [columns.find(isPlain)?.column ?? "a:kind", "text"] : [columns[at].column, row.cells[at].text];
  form.filter.placeholder = byId("col-example").textContent = `col("${column}") == "${value}"`;
  byId("language-example").textContent = `ValueFilter(=, 'substring:${value}')`;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const columns = form.columns.value.split(/\s*,\s*/).map((name) => cellsByName.get(name.trim().toLowerCase()) ?? name);
  go({ view: "rows", ...pick(here(), ["table", "limit"]), ...Object.fromEntries(new FormData(form)), columns: columns.join(", ") });
});
byId("rows-clear").addEventListener("click", () => form.reset());
byId("rows-count").onclick = () => total.run(allPages(shown));
task.result.addEventListener("scroll", () => view.hidden || (scrolled = [task.result.scrollLeft, task.result.scrollTop]));

export const rowsView = {
  show(place, asked) {
    if (place.table !== shown?.table) {
      giveExamples();
      showAsTyped(false);
      cellsByName.clear();
    }
    if (asked || linkTo(allPages(place)) !== linkTo(allPages(shown ?? {}))) total.clear();
    shown = place;
    const query = { limit: PAGE, ...pick(place, READ) };
    view.querySelector("h2").textContent = place.table;
    for (const name of BOXES) form[name].value = place[name] ?? "";
    setLink(byId("rows-clear"), { view: "rows", table: place.table });
    setLink(byId("rows-path"), { view: "engine", read: "scan", ...query });
    task.result.scrollTo(...scrolled);
    task.show(query, asked);
  },
  follow(state) {
    task.follow(state);
    if (total.isOutdated(state)) total.clear();
  },
  leave() {
    task.cancel();
    if (total.busy) total.clear();
  },
};
