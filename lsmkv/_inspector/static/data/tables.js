// The overview of the tables, and the list of them beside every data view.

import { ask } from "../api.js";
import { byId, el, link, mirror, setCurrent } from "../dom.js";
import { bytes, counted } from "../format.js";
import { linkTo } from "../route.js";
import { Task } from "../task.js";

const isIndex = (name) => name.includes("#");

export function drawTableList(names, view, current) {
  const create = (name) => link(name ? { view: "rows", table: name } : { view: "tables" }, name || "All tables");
  const update = (node, name) => setCurrent(node, name ? name === current : view === "tables");
  mirror(byId("table-list"), ["", ...names.filter((name) => !isIndex(name))], (name) => name, create, update);
}

let counting = new AbortController();
let uncounted = []; // each table's name, and the node for its count

/** One table at a time, since a count reads every key. */
async function countRows() {
  counting.abort();
  const { signal } = (counting = new AbortController());
  while (uncounted.length) {
    const [table, node] = uncounted[0];
    const answer = await ask("count", { table }, signal).catch((error) => error);
    if (signal.aborted) return;
    node.textContent = answer.message ?? counted(answer.count, "row");
    node.className = answer.message ? "error" : "count";
    uncounted.shift();
  }
}

const task = new Task(byId("tables-view"), "tables", ({ tables, disabled }) => {
  uncounted = [];
  const cards = tables.map(card);
  countRows();
  return [
    ...cards,
    ...disabled.map((name) => el("article", el("div", el("h3", name), el("p.aside", "disabled")))),
    !tables.length && !disabled.length && el("p.empty", "The database has no tables yet."),
  ];
});

function card({ name, stored, unflushed, regions, families, types, columns, moreColumns, indexes }) {
  const count = el("span.aside", "counting rows…");
  uncounted.push([name, count]);
  const sizes = [`${bytes(stored)} in files`, unflushed && `${bytes(unflushed)} in memory`, counted(regions, "region")];
  const chip = (title, detail) => el("span.chip", el("code", title), detail ? el("small", detail) : null);
  const typed = types.map((column) => chip(column.name, column.type + (column.key ? ", key" : "")));
  const met = columns.length ? [el("span.met", columns.join(", ") + (moreColumns ? ", …" : ""), " ", el("small", "in its first rows"))] : [];
  const entry = (term, chips) => (chips.length ? [el("dt", term), el("dd", ...chips)] : []);
  return el(
    "article",
    el("div", el("h3", link({ view: "rows", table: name }, name)), el("p", count), el("p.aside", sizes.filter(Boolean).join(" · "))),
    el(
      "dl",
      ...entry("Families", Object.entries(families).map(([family, options]) => chip(family, described(options)))),
      ...entry("Columns", types.length ? typed : met),
      ...entry("Indexes", Object.entries(indexes).map(([index, columns]) => chip(index, `on ${columns.join(", ")}`))),
    ),
    link({ view: "engine", table: name }, "Engine"),
  );
}

/** The options that are not the default. */
function described({ is_mob: isMob, mob_threshold: threshold = 102_400, versions, ...rest }) {
  const others = Object.entries(rest).map(([option, value]) => `${option} ${value}`);
  return [isMob && `MOB over ${bytes(threshold)}`, versions && counted(versions, "version"), ...others].filter(Boolean).join(", ");
}

let names = null;

export const tablesView = {
  show(place, asked, state) {
    names = state.tables.join();
    task.show({}, asked);
    countRows();
  },
  follow(state) {
    if (names !== (names = state.tables.join())) task.run();
    else task.follow(state);
  },
  leave() {
    counting.abort();
    task.cancel();
  },
};
